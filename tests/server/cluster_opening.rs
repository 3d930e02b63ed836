//! Opening a PostgreSQL database: its format, its password and TLS.

use std::path::Path;
use std::process::Command;

use futures::future::join_all;
use nix::sys::signal::Signal;

use crate::harness::{Database, Postgres, Setup, assert_mentions, eventually};

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn nodes_that_start_at_once_on_an_empty_database_migrate_it_once() {
    let database = Database::postgres();
    let nodes = join_all([0; 6].map(|_| Setup::on(&database).start())).await;
    join_all(nodes.iter().map(|node| node.record())).await;
    assert_eq!(nodes[0].listed("").await.len(), 6);
    assert_eq!(database.query("SELECT count(*) = max(version) FROM missions_format"), "t");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn a_database_from_a_newer_release_is_refused_untouched() {
    let database = Database::postgres();
    let mut node = Setup::on(&database).start().await;
    node.record().await;
    node.stop(Signal::SIGTERM).await;
    database.query("INSERT INTO missions_format VALUES (9999)");
    let before = database.contents();

    assert_mentions(&Setup::on(&database).refusal().await, &["newer", "9999"]);
    assert!(database.contents() == before, "the database was changed");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn another_programs_table_is_refused_by_name_and_left_alone() {
    let database = Database::postgres();
    database.query("CREATE TABLE log AS SELECT 'Buy milk' AS note");

    assert_mentions(&Setup::on(&database).refusal().await, &["\"log\" already exists"]);
    assert_eq!(database.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema"), "log");
    assert_eq!(database.query("TABLE log"), "Buy milk");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn the_password_is_never_logged_answered_or_inherited_by_a_command() {
    let postgres = Postgres::create().await;
    let (url, mut bare) = (postgres.database.url(), postgres.database.url());
    let password = url.password().unwrap();
    bare.set_password(None).unwrap();
    let setup = || Setup::new().without_flag("--db").job("env", "").env("MISSIONS_LOG", "trace");
    let in_url = || setup().env("MISSIONS_DB", url.as_str()).env("DATABASE_URL", url.as_str());
    let apart = || setup().env("MISSIONS_DB", bare.as_str()).env("PGPASSWORD", password);

    let mut shown = Vec::new();
    for setup in [in_url(), apart()] {
        let mut node = setup.start().await;
        let environment = format!("{:?}", node.start_job().await.whole_log().await);
        assert_mentions(&environment, &["MISSIONS_LOG=trace"]);
        postgres.stop("fast").await;
        eventually("the node is not ready", async || node.get("/ready").await.status == 503).await;
        shown.extend([environment, node.get("/ready").await.text, node.post("/api/mission/start", "").await.text]);
        assert!(node.stop(Signal::SIGTERM).await.success());
        shown.extend([node.stdout(), node.stderr(), in_url().refusal().await]);
        postgres.start().await;
    }
    let wrong = apart().env("PGPASSWORD", &format!("{password}-mistyped")).refusal().await;
    assert_mentions(&wrong, &["password authentication failed", "127.0.0.1"]);
    for text in shown.iter().chain([&wrong]) {
        assert!(!text.contains(password), "{text}");
    }
}

/// Makes `NAME.crt` and `NAME.key`.
fn certify(folder: &Path, name: &str, options: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN={name} \
         -keyout {name}.key -out {name}.crt {options}"
    );
    let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn sslmode_decides_whether_to_encrypt_and_how_much_of_the_certificate_to_check() {
    let folder = tempfile::tempdir().unwrap();
    let [ca, stranger] = ["ca", "stranger"].map(|name| {
        certify(folder.path(), name, "");
        format!("sslrootcert={}/{name}.crt", folder.path().display())
    });
    let leaf = "-CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    certify(folder.path(), "server", leaf);
    let settings = ["ssl = on", "ssl_cert_file = '../server.crt'", "ssl_key_file = '../server.key'"];
    let postgres = Postgres::create_in(folder, &settings).await;
    let by_address = &postgres.database;
    let by_name = &Database::at(by_address.location().replace("127.0.0.1", "localhost"));

    let accepted = [
        (by_address.with("sslmode=disable"), "f"),
        (by_address.clone(), "t"),
        (by_address.with("sslmode=require"), "t"),
        (by_address.with("sslmode=verify-ca").with(&ca), "t"),
        (by_name.with("sslmode=verify-full").with(&ca), "t"),
    ];
    for (n, (database, is_encrypted)) in accepted.iter().enumerate() {
        let node = Setup::on(&database.with(&format!("application_name=node{n}"))).start().await;
        node.record().await.abort().await;
        let sql = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name";
        assert_eq!(by_address.query(&format!("{sql} = 'node{n}'")), *is_encrypted, "{}", database.location());
    }
    for database in [
        by_address.with("sslmode=verify-full").with(&ca),
        by_name.with("sslmode=verify-full").with(&stranger),
        by_name.with("sslmode=verify-full"),
        by_name.with("sslmode=require").with(&stranger),
    ] {
        assert_mentions(&Setup::on(&database).refusal().await, &["certificate"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn sslmode_require_refuses_a_server_without_tls() {
    let postgres = Postgres::create().await;
    assert_mentions(&Setup::on(&postgres.database.with("sslmode=require")).refusal().await, &["TLS"]);
}
