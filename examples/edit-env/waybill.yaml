listen: 127.0.0.1:0
store: "sqlite::memory:"
agents:
  files:
    command: node
    args: [../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js, "${PROJECT}"]
