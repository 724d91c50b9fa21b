//! The Helm chart. No Kubernetes runs here, so a `Pod` does with the rendered objects what a kubelet would.

use std::process::Command;

use serde::Deserialize;
use weir_tests::secured::Secured;
use weir_tests::*;

const TOKEN: &str = "the-operators-token";

/// The objects of a release called `shop`.
struct Rendered(Vec<Value>);

impl Rendered {
    /// It lints the chart with these values first.
    fn with(rig: &Rig, values: &Value) -> Self {
        rig.write("values.json", values.to_string());
        let helm = |arguments: &[&str]| {
            let mut helm = Command::new(services::helm());
            helm.args(arguments).arg(repository().join("charts/weir")).arg("--values").arg(rig.path("values.json"));
            Finished::of(&mut helm, b"").succeeded().out
        };
        helm(&["lint", "--strict"]);
        let text = helm(&["template", "shop"]);
        Self(serde_norway::Deserializer::from_str(&text).map(|object| Value::deserialize(object).unwrap()).collect())
    }

    #[track_caller]
    fn get(&self, kind: &str, name: &str) -> &Value {
        self.0.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
    }

    fn pod_spec(&self) -> &Value {
        &self.get("StatefulSet", "shop-weir")["spec"]["template"]["spec"]
    }
}

/// One pod of the StatefulSet. Its root is a folder of the rig, which has nothing but its volumes.
struct Pod<'a> {
    rig: &'a Rig,
    rendered: &'a Rendered,
    /// The Secrets that exist, by name and key.
    secrets: &'a Value,
    name: &'a str,
}

impl Pod<'_> {
    /// Returns once its probes pass.
    fn start(&self) -> Host {
        let container = &self.rendered.pod_spec()["containers"][0];
        list(&container["volumeMounts"]).for_each(|mount| self.mount(mount));

        let mut command = Command::new(binary());
        command.env_clear().env("HOME", "/proc/none").env("TMPDIR", "/proc/none").current_dir("/proc");
        command.args(list(&container["args"]).map(|argument| self.localise(text(argument))));
        for variable in list(&container["env"]) {
            command.envs(self.value_of(variable).map(|value| (text(&variable["name"]), value)));
        }

        let host = Host::start(&mut command);
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let request = &container[probe]["httpGet"];
            assert_eq!(request["port"], container["ports"][0]["name"]);
            until_equal(|| get(&host.url(text(&request["path"]))).0, 200);
        }
        host
    }

    fn mount(&self, mount: &Value) {
        let folder = format!("{}{}", self.name, text(&mount["mountPath"]));
        let files = match list(&self.rendered.pod_spec()["volumes"]).find(|volume| volume["name"] == mount["name"]) {
            Some(volume) if volume["secret"].is_object() => &self.secrets[text(&volume["secret"]["secretName"])],
            Some(volume) => &self.rendered.get("ConfigMap", text(&volume["configMap"]["name"]))["data"],
            None => {
                let claims = &self.rendered.get("StatefulSet", "shop-weir")["spec"]["volumeClaimTemplates"];
                assert_eq!(claims[0]["metadata"]["name"], mount["name"]);
                return std::fs::create_dir_all(self.rig.path(&folder)).unwrap();
            }
        };
        for (name, content) in files.as_object().unwrap() {
            self.rig.write(&format!("{folder}/{name}"), self.localise(text(content)));
        }
    }

    fn value_of<'v>(&'v self, variable: &'v Value) -> Option<&'v str> {
        let source = &variable["valueFrom"];
        if source["fieldRef"]["fieldPath"] == "metadata.name" {
            return Some(self.name);
        }
        let secret = &source["secretKeyRef"];
        let value = self.secrets[text(&secret["name"])][text(&secret["key"])].as_str();
        assert!(value.is_some() || secret["optional"] == true, "{variable}");
        value
    }

    /// Puts paths into the pod's root, and the container's port on a free one of loopback.
    fn localise(&self, text: &str) -> String {
        let port = &self.rendered.pod_spec()["containers"][0]["ports"][0]["containerPort"];
        let mut text = text.replace(&format!("0.0.0.0:{port}"), "127.0.0.1:0");
        assert!(!text.contains("0.0.0.0"), "{text}");
        for folder in ["/etc/weir", "/var/lib/weir"] {
            text = text.replace(folder, &format!("{}{folder}", self.rig.path(self.name).display()));
        }
        text
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn values_for(rig: &Rig) -> Value {
    json!({
        "namespace": rig.id,
        "environment": rig.id,
        "kafka": {"bootstrapServers": rig.kafka.0},
        "config": format!("groupIdSuffix = {}\nbackgroundInterval = 500ms", rig.id),
    })
}

#[test]
fn a_rolling_restart_of_the_rendered_pods_moves_no_state() {
    const USERS: u64 = 40;
    let rig = Rig::real();
    let rendered = Rendered::with(&rig, &values_for(&rig));
    let pods =
        ["shop-weir-0", "shop-weir-1"].map(|name| Pod { rig: &rig, rendered: &rendered, secrets: &Value::Null, name });
    let mut hosts = Vec::from_iter(pods.iter().map(Pod::start));

    let sums =
        "{ type: stream, name: sum, fromTopic: amounts@, toTopic: sums@, stateful: true, component: keeper.wasm }";
    rig.topics(&["amounts", "sums"], 4).application("app", &format!("parts: [{sums}]"));
    rig.weir(&["deploy", "apps/app"]).succeeded();
    assert_eq!(field(rig.status()["instances"].as_array().unwrap(), "id"), json!(["shop-weir-0", "shop-weir-1"]));
    let send_round = || {
        _ = rig.send("amounts", (0..USERS).map(|n| json!({"_id": n.to_string(), "user": n.to_string(), "amount": 1})))
    };
    let read_by = |host: &Host| host.counts("app").get("sum.in").copied().unwrap_or(0);

    // A pod may have had all partitions for a moment, so the shares count once two rounds agree.
    let (mut rounds, mut earlier) = (0, [0; 2]);
    let shares = loop {
        let before = Vec::from_iter(hosts.iter().map(read_by));
        send_round();
        rounds += 1;
        let shares = until(|| [0, 1].map(|pod| read_by(&hosts[pod]) - before[pod]), |it| it[0] + it[1] == USERS);
        if std::mem::replace(&mut earlier, shares) == shares && !shares.contains(&0) {
            break shares;
        }
    };

    for (index, pod) in pods.iter().enumerate() {
        hosts.remove(index).stop();
        let (other, before) = (&hosts[0], read_by(&hosts[0]));
        send_round();
        // A group would by now have given the partitions of an ordinary member to the other pod.
        std::thread::sleep(std::time::Duration::from_secs(12));
        assert_eq!(read_by(other) - before, shares[1 - index]);

        hosts.insert(index, pod.start());
        until_equal(|| read_by(&hosts[index]), shares[index]);
        assert_eq!(read_by(&hosts[1 - index]) - before, shares[1 - index]);
    }
    let sums = rig.values("sums", ((rounds + 2) * USERS) as usize);
    assert_eq!(sums.iter().filter(|sum| sum["sum"] == rounds + 2).count() as u64, USERS);
    assert!(rig.path("shop-weir-0/var/lib/weir/state-1").is_dir());
    for host in hosts {
        assert!(!host.stop().contains("WARNING"));
    }
}

#[test]
fn with_everything_on_a_pod_signs_in_with_its_secrets_and_has_the_gauge_that_scales_it() {
    let cluster = Secured::start();
    let rig = &cluster.rig;
    rig.stream("jq: .");
    cluster.grant_to_operator("app");
    let mut values = values_for(rig);
    let on = json!({"enabled": true});
    values["kafka"] = json!({
        "bootstrapServers": cluster.address, "securityProtocol": "SASL_PLAINTEXT", "saslMechanism": "PLAIN", "secret": "k",
    });
    values["otlp"] = json!({"http": cluster.collector.url, "secret": "o"});
    values["admin"] = json!({"secret": "a", "port": 9347});
    values["autoscaling"] = json!({"enabled": true, "prometheusUrl": "http://127.0.0.1:9090"});
    (values["serviceMonitor"], values["alerts"], values["dashboards"]) = (on.clone(), on.clone(), on);
    let rendered = Rendered::with(rig, &values);

    let secrets = json!({"k": {"username": "host", "password": "password-of-host"}, "o": {"headers": "x-key=from-the-secret"}, "a": {"token": TOKEN}});
    let host = Pod { rig, rendered: &rendered, secrets: &secrets, name: "shop-weir-0" }.start();
    assert_eq!(get(&host.url("/")).0, 401);

    let trigger = &rendered.get("ScaledObject", "shop-weir")["spec"]["triggers"][0]["metadata"];
    let (gauge, label) =
        text(&trigger["query"]).trim_start_matches("max(").trim_end_matches("})").split_once('{').unwrap();
    let path = text(&rendered.get("ServiceMonitor", "shop-weir")["spec"]["endpoints"][0]["path"]);
    until(
        || get(&host.url(path)).1,
        |scrape| scrape.lines().any(|line| line.starts_with(gauge) && line.contains(label)),
    );
    assert!(rendered.get("StatefulSet", "shop-weir")["spec"]["replicas"].is_null());
    host.stop();
    let headers = Vec::from_iter(cluster.collector.received().requests.iter().map(|it| it.headers["x-key"].clone()));
    assert!(!headers.is_empty() && headers.iter().all(|header| header == "from-the-secret"));

    let file = |name: &str| std::fs::read_to_string(repository().join("dashboards").join(name)).unwrap();
    for name in ["application.json", "overview.json", "teams.json"] {
        assert_eq!(rendered.get("ConfigMap", "shop-weir-dashboards")["data"][format!("weir-{name}")], file(name));
    }
    assert_eq!(
        rendered.get("PrometheusRule", "shop-weir")["spec"],
        serde_norway::from_str::<Value>(&file("alerts.yaml")).unwrap()
    );

    let labels = &rendered.get("StatefulSet", "shop-weir")["spec"]["template"]["metadata"]["labels"];
    assert_eq!(&rendered.get("PodDisruptionBudget", "shop-weir")["spec"]["selector"]["matchLabels"], labels);
    assert_eq!(&rendered.get("Service", "shop-weir")["spec"]["selector"], labels);
}
