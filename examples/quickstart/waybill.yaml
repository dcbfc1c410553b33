agents:
  greeter: { a2a: "${GREETER_URL}" } # start.js runs this agent, and sets the variable
  words: { command: node, args: [words-server.js] }
default: greeter
