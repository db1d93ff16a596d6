# A planner gives each product to a clerk, and the answer is checked against what the tool returned.
name: stockroom

models:
  # A small model that runs in this process, for a first try. For real work, change this line to one like:
  #   main: { provider: anthropic, model: claude-sonnet-4-5 }
  main: { provider: local }

tools:
  get_stock:
    description: Look up how many units of a product are in stock.
    command: [sh, stock.sh, "{sku}"]
    effect: read # safe to call again
    timeout: 2s

agents:
  clerk:
    description: Looks up the stock of one product.
    model: main
    instructions: You look after the stockroom.
    tools: [get_stock]
    output: &product
      type: object
      properties: { sku: { type: string }, units: { type: integer } }
      required: [sku, units]
      additionalProperties: false
    checks:
      - called: get_stock
      - expr: calls.get_stock.exists(c, c.result.sku == output.sku && c.result.units == output.units)

planner:
  model: main
  share_goal: false # a small model that sees the whole goal loses track of its own task
  output:
    type: object
    properties: { stock: { type: array, items: *product, minItems: 1 } }
    required: [stock]
    additionalProperties: false
  checks:
    # Each figure is a clerk's.
    - expr: output.stock.all(s, outputs.exists(task, outputs[task] == s))
    # The answer covers the products that the goal names, and no others.
    - expr: goal.upperAscii().findAll('[A-Z]+-[0-9]+').all(sku, output.stock.exists(s, s.sku == sku))
    - expr: output.stock.all(s, s.sku in goal.upperAscii().findAll('[A-Z]+-[0-9]+'))
