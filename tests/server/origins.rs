//! What keeps web pages and other machines away from a server: Origin, Host, CORS and the address.

use std::net::TcpListener;

use reqwest::Method;

use crate::harness::{Client, Request, Server, Setup, assert_mentions};

const START: &str = "/api/mission/start";
const APP: &str = "http://localhost:3000";
const ALLOWS_APP: &str = r#"allow_origins = ["http://localhost:3000"]"#;

fn start_with(client: &Client, header: &str, value: &str) -> Request {
    client.request(Method::POST, START).header(header, value)
}

fn preflight(client: &Client, origin: &str) -> Request {
    let request = client.request(Method::OPTIONS, START).header("Origin", origin);
    request
        .header("Access-Control-Request-Method", "POST")
        .header("Access-Control-Request-Headers", "authorization,content-type,idempotency-key,last-event-id")
}

#[tokio::test]
async fn a_foreign_origin_is_refused_and_has_no_effect_however_the_server_is_set_up() {
    let setup = || Setup::new().config(ALLOWS_APP);
    for setup in [setup(), setup().switch("--no-auth"), setup().tokens()] {
        let server = setup.start().await;
        let client = server.signed_in("oncall");
        let mission = client.record().await;
        for origin in
            ["https://other.test", "null", "http://localhost:30001", "https://localhost:3000", "http://127.0.0.1:1"]
        {
            let refusal = start_with(&client, "Origin", origin).send().await;
            refusal.refused(403, &["allow_origins"]);
            assert_eq!(refusal.header("access-control-allow-origin"), None);
            for (method, route) in [(Method::POST, "abort"), (Method::GET, "stream")] {
                assert_eq!(mission.request(method, route).header("Origin", origin).status().await, 403, "{origin}");
            }
            assert_eq!(preflight(&server, origin).status().await, 403, "{origin}");
        }
        assert_eq!(client.listed("?status=planning").await, [mission.id]);
    }
}

#[tokio::test]
async fn the_servers_own_pages_need_no_setting() {
    let server = Server::start().await;
    start_with(&server, "Origin", &format!("http://{}", server.address())).send().await.ok();
}

#[tokio::test]
async fn an_allowed_origin_passes_the_preflight_and_reads_streams_and_errors() {
    let server = Setup::new().config(ALLOWS_APP).tokens().start().await;
    let allowed = preflight(&server, APP).send().await;
    assert_eq!((allowed.status, allowed.header("access-control-allow-origin")), (204, Some(APP)));
    assert_mentions(allowed.header("access-control-allow-methods").unwrap(), &["POST"]);
    assert_mentions(
        &allowed.header("access-control-allow-headers").unwrap().to_lowercase(),
        &["authorization", "content-type", "idempotency-key", "last-event-id"],
    );

    let mission = server.signed_in("ci").record().await;
    let stream = mission.request(Method::GET, "stream").header("Origin", APP).watch().await;
    assert_eq!(stream.header("access-control-allow-origin"), Some(APP));
    assert_mentions(&stream.header("access-control-expose-headers").unwrap().to_lowercase(), &["x-mission-id"]);
    assert_mentions(&stream.header("vary").unwrap().to_lowercase(), &["origin"]);

    let refusal = start_with(&server, "Origin", APP).send().await;
    assert_eq!((refusal.status, refusal.header("access-control-allow-origin")), (401, Some(APP)));
}

#[tokio::test]
async fn without_tokens_a_foreign_host_is_refused_and_has_no_effect() {
    let server = Server::with_config(r#"allow_hosts = ["missions.internal"]"#).await;
    for host in
        ["other.test", "other.test:9000", "localhost.other.test", "127.0.0.1.other.test", "missions.internal.test"]
    {
        // After DNS rebinding, a page's Origin agrees with its Host.
        let request = start_with(&server, "Host", host).header("Origin", &format!("http://{host}"));
        request.send().await.refused(403, &["allow_hosts"]);
        server.request(Method::GET, "/api/missions").header("Host", host).send().await.refused(403, &["allow_hosts"]);
    }
    assert_eq!(server.listed("").await.len(), 0);

    for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:9000", "[::1]:9000", "missions.internal:8443"] {
        assert_eq!(start_with(&server, "Host", host).status().await, 200, "{host}");
    }
}

#[tokio::test]
async fn tokens_or_no_auth_admit_any_host() {
    for setup in [Setup::new().tokens(), Setup::new().switch("--no-auth")] {
        let server = setup.start().await;
        start_with(&server.signed_in("ci"), "Host", "missions.test").send().await.ok();
    }
}

#[tokio::test]
async fn without_tokens_the_server_refuses_to_listen_beyond_loopback() {
    // The port is taken, so that not even a server with a broken check would be exposed.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("0.0.0.0:{}", taken.local_addr().unwrap().port());
    let stderr = Setup::new().flag("--listen", &address).refusal().await;
    assert_mentions(&stderr, &["MISSIONS_TOKEN", "--no-auth"]);
}
