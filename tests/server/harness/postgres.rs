//! A PostgreSQL of the test's own, and a proxy that loses messages on the way to one.

use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::Database;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/postgres.sh");

/// For a test that stops PostgreSQL or changes its settings. It is stopped when dropped.
pub struct Postgres {
    folder: TempDir,
    pub database: Database,
}

impl Postgres {
    pub async fn create() -> Self {
        Self::create_in(TempDir::new().unwrap(), &[]).await
    }

    /// `settings` are lines of `postgresql.conf`, in which `folder` is `..`.
    pub async fn create_in(folder: TempDir, settings: &[&str]) -> Self {
        std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL says that PostgreSQL may be used");
        Self { database: Database::at(control(&folder, "create", settings).await), folder }
    }

    /// `mode` is `fast`, or `immediate` for a crash.
    pub async fn stop(&self, mode: &str) {
        control(&self.folder, "stop", &[mode]).await;
    }

    pub async fn start(&self) {
        control(&self.folder, "start", &[]).await;
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = Command::new(SCRIPT).arg("stop").arg(self.folder.path()).arg("immediate").status();
    }
}

async fn control(folder: &TempDir, verb: &str, arguments: &[&str]) -> String {
    let output = tokio::process::Command::new(SCRIPT).arg(verb).arg(folder.path()).args(arguments).output().await;
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// What becomes of a message to PostgreSQL. A loss also ends its connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Delivered,
    Lost,
    ReplyLost,
}

impl Database {
    /// The same database behind a proxy, which asks `judge` about all that a node sends.
    pub async fn behind_proxy(&self, judge: impl Fn(&str) -> Fate + Send + Sync + 'static) -> Self {
        let (mut url, judge) = (self.url(), Arc::new(judge));
        let target = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        tokio::spawn(async move {
            while let Ok((node, _)) = listener.accept().await {
                let (postgres, judge) = (TcpStream::connect(&target).await.unwrap(), judge.clone());
                tokio::spawn(async move { relay(node, postgres, &*judge).await });
            }
        });
        Self::at(url).with("sslmode=disable")
    }
}

async fn relay(mut node: TcpStream, mut postgres: TcpStream, judge: impl Fn(&str) -> Fate) -> std::io::Result<()> {
    node.set_nodelay(true)?;
    postgres.set_nodelay(true)?;
    let (mut request, mut reply, mut fate) = (vec![0; 1 << 16], vec![0; 1 << 16], Fate::Delivered);
    loop {
        tokio::select! {
            length = node.read(&mut request) => {
                let request = &request[..length?];
                fate = judge(&String::from_utf8_lossy(request));
                if request.is_empty() || fate == Fate::Lost {
                    return Ok(());
                }
                postgres.write_all(request).await?;
            }
            length = postgres.read(&mut reply) => {
                let reply = &reply[..length?];
                if reply.is_empty() || fate == Fate::ReplyLost {
                    return Ok(());
                }
                node.write_all(reply).await?;
            }
        }
    }
}
