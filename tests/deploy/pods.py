"""What a kubelet would make of a Deployment's pod, from the objects in the API server."""

import base64

import httpx

from tests.deploy.containers import Container

_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"


class Pod(Container):
    def __init__(self, root, plane, deployment, addresses):
        self._api, self._namespace = plane.api, deployment["metadata"]["namespace"]
        spec = deployment["spec"]["template"]["spec"]
        [self._container] = spec["containers"]
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        self.files = {
            f"{mount['mountPath']}/{path}": content
            for mount in self._container["volumeMounts"]
            for path, content in self._contents(volumes[mount["name"]]).items()
        }
        self.token = None
        if spec["automountServiceAccountToken"]:
            path = f"/api/v1/namespaces/{self._namespace}/serviceaccounts/{spec['serviceAccountName']}/token"
            self.token = self._api.request("POST", path, {"spec": {}})["status"]["token"]
            self.files[f"{_ACCOUNT_FOLDER}/token"] = self.token
            self.files[f"{_ACCOUNT_FOLDER}/ca.crt"] = plane.ca_file.read_text()
        addresses = addresses | {"https://kubernetes.default.svc": plane.server}
        super().__init__(root, self._container["args"], self._variables(), self.files, addresses)

    def await_probes(self):
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            self.process.wait_until(lambda probe=probe: self._passes(self._container[probe]["httpGet"]))

    def port(self, name):
        return next(port["containerPort"] for port in self._container["ports"] if port["name"] == name)

    def _passes(self, probe):
        try:
            # A kubelet names the pod by its address.
            answer = self.request("GET", self.port(probe["port"]), probe["path"], headers={"Host": "10.1.2.3"})
        except httpx.TransportError:
            return False
        return answer.status_code == 200

    def _variables(self):
        variables = {}
        for source in self._container.get("envFrom", []):
            variables |= self._secret(source["secretRef"]["name"])
        for variable in self._container["env"]:
            reference = variable.get("valueFrom", {}).get("secretKeyRef")
            value = self._secret(reference["name"])[reference["key"]] if reference else variable["value"]
            variables[variable["name"]] = value
        return variables

    def _contents(self, volume):
        if "configMap" in volume:
            return self._api.get("ConfigMap", volume["configMap"]["name"], self._namespace)["data"]
        sources = [each["secret"] for each in volume.get("projected", {}).get("sources", [])]
        if "secret" in volume:
            sources.append(volume["secret"] | {"name": volume["secret"]["secretName"]})
        return {item["path"]: self._secret(each["name"])[item["key"]] for each in sources for item in each["items"]}

    def _secret(self, name):
        data = self._api.get("Secret", name, self._namespace)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}
