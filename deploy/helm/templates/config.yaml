{{- $_ := required "Set config.agents." .Values.config.agents }}
{{- if not (or .Values.config.callers .Values.config.oauth .Values.config.anonymous) }}
{{- fail "Set config.callers or config.oauth, since the gateway listens beyond its own machine." }}
{{- end }}
{{- $own := dict "store" "${DATABASE_URL}" "publicUrl" (required "Set publicUrl." .Values.publicUrl) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "waybill.metadata" . | nindent 2 }}
data:
  waybill.yaml: |
    {{- merge $own .Values.config | toYaml | nindent 4 }}
