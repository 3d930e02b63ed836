use super::*;
use tokio_postgres::NoTls;

/// A store in a new schema of the database that `TEST_POSTGRES_URL` names.
async fn fresh() -> (PostgresStore, ()) {
    let url = std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL names a scratch database");
    let schema = format!("suite_{}", uuid::Uuid::new_v4().simple());
    let (client, connection) = tokio_postgres::connect(&url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
    let separator = if url.contains('?') { '&' } else { '?' };
    (PostgresStore::open(&format!("{url}{separator}options=-csearch_path%3D{schema}")).await.unwrap(), ())
}

crate::store::suite::store_suite!(fresh, #[ignore = "needs PostgreSQL: tests/e2e/run postgres"]);

#[test]
fn no_error_about_an_address_repeats_its_password() {
    for url in [
        "postgres://user:sesame@db:port/missions",
        "postgres://user:open@sesame@db/missions",
        "postgres://user:open?sesame@db/missions",
        "postgres://user:sesame@db/missions?sslmode=always",
        "postgres://user:sesame@db/missions?sslmode=verify-full&sslrootcert=/no/such/file",
    ] {
        let error = Address::parse(url).err().expect(url).to_string();
        assert!(!error.contains("sesame"), "{error}");
    }
    let error = Address::parse("postgres://user:sesame@db/missions?sslmode=require").unwrap().unusable("down");
    assert_eq!(error.to_string(), "cannot open the database postgres://db:5432/missions: down");
}
