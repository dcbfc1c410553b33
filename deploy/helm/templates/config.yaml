{{- $_ := required "Set config.agents." .Values.config.agents }}
{{- if not (or .Values.config.callers .Values.config.oauth .Values.config.anonymous) }}
{{- fail "Set config.callers or config.oauth, since the gateway listens beyond its own machine." }}
{{- end }}
{{- $name := include "waybill.name" . }}
{{- $full := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := concat (list $name $full (print $full ".svc") (print $full ".svc.cluster.local")) (.Values.config.allowedHosts | default list) }}
{{- $own := dict "store" "${DATABASE_URL}" "allowedHosts" $hosts "publicUrl" (required "Set publicUrl." .Values.publicUrl) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "waybill.metadata" . | nindent 2 }}
data:
  waybill.yaml: |
    {{- merge $own .Values.config | toYaml | nindent 4 }}
