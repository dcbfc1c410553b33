# We have not built this image, for want of an engine. Its commands were run outside a container, on loopback.
#
#   docker build -t waybill .
#   docker run -p 8787:8787 --stop-timeout 30 --env-file .env \
#     -v "$PWD/waybill.yaml:/etc/waybill/waybill.yaml:ro" -v waybill:/data waybill
#
# It listens on every interface, so the configuration needs `callers`, `oauth` or `anonymous`, and `publicUrl` or
# `allowedHosts` for any name but localhost. SIGTERM lets tasks finish for `limits.drain` (25 s): wait longer than that.
# If you mount all of /etc/waybill, set `store: sqlite:/data/state.db`.
# `command` agents find only Node here, and want `--init` to reap what they leave behind.

FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
# The SQLite addon comes prebuilt, and our own build needs the sources, so no script runs yet.
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
ENV NODE_ENV=production
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
# Paths start from the configuration's folder, so the default store and its keys land on the volume.
RUN install -d -o node -g node -m 700 /data \
  && mkdir /etc/waybill && ln -s /data /etc/waybill/.waybill \
  && chmod +x /app/dist/adapters/node/main.js && ln -s /app/dist/adapters/node/main.js /usr/local/bin/waybill
WORKDIR /etc/waybill
# `node`, by number, so that an orchestrator can tell that it is not root.
USER 1000:1000
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8787/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
# No shell stands between the signal and the gateway.
ENTRYPOINT ["waybill"]
CMD ["serve", "--listen", "0.0.0.0:8787"]
