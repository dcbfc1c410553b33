# start.js sets the variables.
listen: 127.0.0.1:${PORT}
store: "sqlite::memory:"
agents:
  billing:
    a2a: "${BILLING_URL}"
    receipts: { kty: OKP, crv: Ed25519, x: "${BILLING_PUBLIC_KEY}" } # a reply that this key has not signed fails
callers:
  desk: { key: "${WAYBILL_KEY}", allow: [billing] }
