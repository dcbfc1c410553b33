apiVersion: v1
kind: Service
metadata:
  {{- include "waybill.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "waybill.labels" . | nindent 4 }}
  ports:
    - { name: http, port: 8787, targetPort: http }
