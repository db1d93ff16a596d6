name: refunds

models:
  smart:
    provider: anthropic
    model: claude-sonnet-4-5
    price: { input: 3, output: 15 }
  cheap:
    provider: openai
    model: qwen3
    base_url: ${REFUNDS_LLM:-http://127.0.0.1:8080}/v1
    timeout: 1m 30s
    context_window: 32768
    temperature: 0.2
    max_tokens: 500
  tiny: { provider: local, revision: main }
  spare: { provider: gemini, model: flash, api_key_env: REFUNDS_SPARE }

tools:
  get_order:
    description: Look an order up.
    http: { method: GET, url: "${REFUNDS_SHOP}/orders/{id}", headers: { Authorization: "Bearer ${REFUNDS_LOGIN}" } }
    parameters: { type: object, properties: { id: { type: string } }, required: [id] }
    timeout: 5s
  refund:
    http: { method: POST, url: "https://pay.example/refunds?key=${REFUNDS_APIKEY:-none}" }
  word_count:
    command: [wc, -w, "{path}", "${REFUNDS_TOKENIZER}"]
    env: { LANG: "${REFUNDS_LANG}" }
    effect: read
  git:
    mcp: { command: [uvx, mcp-server-git], env: { DEPTH: 1 } }
  wiki:
    mcp: { url: "https://wiki.example/mcp", headers: { X-Team: refunds } }

agents:
  clerk:
    description: Handles one refund.
    model: cheap
    instructions: |
      Look first.
      Then pay.
    tools: [get_order, refund, git.git_log]
    pool: payments
    output: { type: object, properties: { amount: { type: number } }, required: [amount] }
    checks:
      - called: refund
      - grounded: [amount]
      - expr: output.amount > 0
      - command: [python3, verify.py]
      - judge: Polite.
  writer:
    model: tiny

planner: { model: cheap, share_goal: false }
critic: { model: tiny }
supervisor: { max_steps: 20 }
budget: { recoveries: 0, steps: 100, time: 15m }
on_failure: fail
