listen: 127.0.0.1:0
store: "sqlite::memory:"
agents:
  library: { command: node, args: [library-server.js] }
  words: { command: node, args: [../quickstart/words-server.js] }
  assistant:
    description: Finds articles and counts their words
    model: { url: "${MODEL_URL}", name: "${MODEL_NAME}", key: "${MODEL_KEY:-none}" }
    instructions: Find the article, pass its whole text to the word counter, and answer in one sentence.
    tools: [library, words]
    maxSteps: 3
