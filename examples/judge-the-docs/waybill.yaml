# start.js sets the variables.
listen: 127.0.0.1:0
store: "sqlite::memory:"
agents:
  search:
    command: "${PYTHON}"
    args: [search_server.py, "${EMBEDDINGS}", ../../docs/handoffs.md, ../../docs/receipts.md]
  rerank: { command: node, args: [../ask-the-docs/rerank-server.js] }
  judge:
    command: "${PYTHON}"
    args: [judge_server.py]
    env: { LITELLM_LOCAL_MODEL_COST_MAP: "true" } # or LiteLLM, which Guardrails imports, fetches a price list
  writer:
    model: { url: "${MODEL_URL}", name: scripted }
    instructions: Answer from the documents.
    guardrails:
      output:
        - { judge: judge/check, rule: Every number is in the documents. }
  manual:
    description: Answers questions about handles and receipts from the manual
    pipeline:
      - search/query
      - { agent: rerank/rerank, arguments: { query: request.text, documents: previous.data.documents } }
      - writer
default: manual
