name: orders

models:
  cheap:
    provider: ollama
    model: qwen3
    price: { input: 0, output: 0 }
    structured_output: false
    stronger: smart
    concurrency: 4
    rate: 100/min
    breaker: { failures: 3, give_up: 1m }
  smart:
    provider: anthropic
    model: claude-sonnet-4-5
    api_key_env: ORDERS_SMART
    price: { input: 3, output: 15, cache_read: 0.3, cache_write: 3.75 }
    fallback: spare
  spare: { provider: gemini, model: flash, api_key_env: ORDERS_SPARE, price: { input: 1, output: 2 }, fallback: null }

tools:
  get_order:
    http: { url: "https://shop.example/orders/{id}" }
    returns: { type: object, properties: { total: { type: number } }, required: [total] }
    checks:
      - expr: result.id == args.id
      - fresh: { field: as_of, within: 1h }
      - agrees_with: { tool: ledger, fields: [total] }
    fallback: replica
    poll: { until: result.ready }
    last_good: 5m
  replica: { http: { url: "${ORDERS_REPLICA}/orders/{id}" }, fallback: null }
  ledger: { command: ["${ORDERS_LEDGER}", "{id}"], effect: read }
  search: { http: { url: "${ORDERS_HELP}/?q={query}" } }
  refund: { http: { method: POST, url: "${ORDERS_PAY}" } }
  git: { mcp: { command: [git-server] }, rate: 5/2s, returns: null }

agents:
  clerk:
    model: cheap
    tools: [get_order]
    checks:
      - score: { judge: Clear., at_least: 0.8, keep_best: true }
      - called: get_order

critic: { model: cheap }
budget: { tokens: 500_000, cost: 2.50 }
on_failure: { tool: search, with: { query: goal + failure.class } }
mask: { fields: [email], patterns: ['\d{16}'] }
