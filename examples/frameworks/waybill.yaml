listen: 127.0.0.1:0
store: "sqlite::memory:"
agents:
  billing: { a2a: "${BILLING_URL}" } # start.js runs this agent, and sets the variable
