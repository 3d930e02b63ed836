use crate::{
    mission::MissionSpec,
    store::{Store, suite},
};
use tokio_postgres::{Client, NoTls};

/// A store in a new schema of the database that `TEST_POSTGRES_URL` names, and a client in that schema.
async fn fresh() -> (Store, Client) {
    let url = std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL names a scratch database");
    let schema = format!("suite_{}", uuid::Uuid::new_v4().simple());
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(&format!("CREATE SCHEMA {schema}; SET search_path = {schema}")).await.unwrap();
    let separator = if url.contains('?') { '&' } else { '?' };
    (
        super::open(&format!("{url}{separator}options=-csearch_path%3D{schema}"), tokio::runtime::Handle::current())
            .await
            .unwrap(),
        client,
    )
}

suite::store_suite!(fresh, #[ignore = "needs PostgreSQL: tests/e2e/run postgres"]);

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/e2e/run postgres"]
async fn large_batches_are_compressed_with_lz4() {
    let (store, client) = fresh().await;
    let fold = suite::create(&store, MissionSpec::blank()).await;
    suite::commit(&store, &fold, suite::emit(&r#"{"type":"a"}"#.repeat(500))).await;
    let sql = "SELECT pg_column_compression(events) FROM log WHERE first_seq = 2";
    assert_eq!(client.query_one(sql, &[]).await.unwrap().get::<_, &str>(0), "lz4");
    store.health.close().await;
}
