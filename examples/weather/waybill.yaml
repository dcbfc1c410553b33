listen: 127.0.0.1:0
store: "sqlite::memory:"
agents: # run.js starts these, and sets the variables
  weather: { a2a: "${WEATHER_URL}", handsOffTo: [calendar] }
  calendar: { a2a: "${CALENDAR_URL}" }
  fallback: { a2a: "${FALLBACK_URL}" }
routes:
  # A request for both fits either card, and the forecast must come first.
  - { keywords: [weather, forecast], to: weather }
default: fallback
