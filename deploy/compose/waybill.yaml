store: postgres://waybill@database/waybill # the password is in PGPASSWORD
publicUrl: ${PUBLIC_URL:-http://localhost:8787}
callers:
  admin: { key: "${ADMIN_KEY}", allow: "*", admin: true }
agents:
  example: { pool: [] } # Replace this with your own.
