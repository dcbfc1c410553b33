apiVersion: v2
name: waybill
description: Several nodes of the Waybill gateway, on a PostgreSQL database of yours. It passes helm lint, but we have not run it.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
