{{- /* Mistakes that values.schema.json could not put into plain words. */ -}}
{{- $database := .Values.database -}}
{{- $config := include "whypod.config" . | fromYaml -}}
{{- $access := $config.access -}}

{{- if eq .Values.mode "standalone" -}}
  {{- if or $database.url $database.urlSecret.name $database.passwordSecret.name -}}
    {{- fail "Standalone mode uses SQLite. For PostgreSQL, set mode=replicated or mode=collector." -}}
  {{- end -}}
{{- else if eq (empty $database.url) (empty $database.urlSecret.name) -}}
  {{- fail (printf "mode=%s needs PostgreSQL: set exactly one of database.url and database.urlSecret.name." .Values.mode) -}}
{{- end -}}
{{- if and $database.url (not (hasPrefix "postgres" $database.url)) -}}
  {{- fail "database.url must begin with postgresql://. For SQLite, set mode=standalone and no URL." -}}
{{- end -}}
{{- if regexMatch "^[^/]*//[^/@]*:.*@|[?&]password=" $database.url -}}
  {{- fail "database.url holds a password, which anyone who can list pods would see. Use database.passwordSecret." -}}
{{- end -}}

{{- if and (ne .Values.mode "replicated" | or .Values.collector.replicas) (not .Values.localCluster.enabled) (not .Values.kubeconfigSecrets) -}}
  {{- fail "There is no cluster to collect: set localCluster.enabled or kubeconfigSecrets. For the API alone, set mode=replicated and collector.replicas=0." -}}
{{- end -}}
{{- if and (eq .Values.mode "collector") .Values.localCluster.enabled (not .Values.localCluster.name) -}}
  {{- fail "mode=collector needs localCluster.name, or two clusters would write one history under the name in-cluster." -}}
{{- end -}}
{{- if not (or .Values.serviceAccount.create .Values.serviceAccount.name) -}}
  {{- fail "Without serviceAccount.create, set serviceAccount.name to one that exists." -}}
{{- end -}}

{{- $instead := dict
  "host" "service" "port" "service.port" "collect" "mode" "demo" "mode" "all_contexts" "config.contexts"
  "cluster_name" "localCluster.name" "kubeconfig" "kubeconfigSecrets" "database_url" "database.url"
  "database_password" "database.passwordSecret" "database_password_file" "database.passwordSecret" -}}
{{- range $key, $value := $instead -}}
  {{- if hasKey ($.Values.config | default dict) $key -}}
    {{- fail (printf "The chart decides config.%s. See the value %s." $key $value) -}}
  {{- end -}}
{{- end -}}

{{- $config := .Values.config | default dict -}}
{{- $secrets := dict "ACCESS__METRICS_TOKEN" $access.metrics_token "ACCESS__ALERTS_TOKEN" $access.alerts_token "TOKEN" $config.token -}}
{{- range $name, $chat := $config.chat -}}
  {{- $_ := set $secrets (printf "CHAT__%s__SECRET" $name) ($chat | default dict).secret -}}
{{- end -}}
{{- range $name, $destination := ($config.notifications | default dict).destinations -}}
  {{- range $key := list "url" "secret" -}}
    {{- $_ := set $secrets (printf "NOTIFICATIONS__DESTINATIONS__%s__%s" $name $key) (get ($destination | default dict) $key) -}}
  {{- end -}}
{{- end -}}
{{- range $variable, $value := $secrets -}}
  {{- if $value -}}
    {{- fail (printf "config goes into a ConfigMap. Give WHYPOD_%s from a Secret, through env or envFrom." ($variable | upper | replace "-" "_")) -}}
  {{- end -}}
{{- end -}}

{{- if ne .Values.mode "collector" -}}
  {{- if eq (empty $access.anonymous) (empty (or $access.tokens $access.oidc)) -}}
    {{- fail "In config.access, choose either tokens or oidc or both, or else anonymous." -}}
  {{- end -}}
  {{- if and .Values.ingress.enabled (not .Values.ingress.host) -}}
    {{- fail "An Ingress needs ingress.host." -}}
  {{- end -}}
{{- else if .Values.ingress.enabled -}}
  {{- fail "mode=collector serves no API, so there is nothing for an Ingress to reach." -}}
{{- end -}}
