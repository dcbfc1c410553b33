listen: 127.0.0.1:0
store: "sqlite::memory:"
agents:
  search: { command: node, args: [search-server.js, ../../docs, "${NOTES}"] }
  rerank: { command: node, args: [rerank-server.js] }
  writer: { a2a: "${WRITER_URL}" }
  manual:
    description: Answers questions about the Waybill gateway from its manual
    pipeline:
      - search/query
      - { agent: rerank/rerank, arguments: { query: request.text, documents: previous.data.documents } }
      - writer
routes:
  - { pattern: '\?', to: manual }
