{{- define "waybill.name" -}}
{{ contains "waybill" .Release.Name | ternary .Release.Name (printf "%s-waybill" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "waybill.labels" -}}
app.kubernetes.io/name: waybill
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "waybill.metadata" -}}
name: {{ include "waybill.name" . }}
labels:
  {{- include "waybill.labels" . | nindent 2 }}
{{- end }}
