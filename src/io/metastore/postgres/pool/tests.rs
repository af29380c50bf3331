use futures::future::join_all;
use sqlx::{AssertSqlSafe, query_scalar, raw_sql};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;
use tokio::time::timeout;
use url::Url;
use uuid::Uuid;

use super::*;
use crate::io::metastore::Password;
use crate::io::metastore::postgres::connect::Target;

/// For calls that are not meant to time out, however busy the machine.
const AMPLE: Duration = Duration::from_secs(60);

fn server() -> Url {
    std::env::var("VIRGA_TEST_POSTGRES").expect("tests/run sets VIRGA_TEST_POSTGRES").parse().unwrap()
}

fn pool_on(url: &Url, size: u32) -> Pool {
    let target = Target::parse(url.as_str(), "public", Password::Fixed).unwrap();
    Pool::new(&Connections::new(&target), size, Duration::ZERO)
}

async fn execute(pool: &Pool, sql: String) -> Result<()> {
    pool.run(AMPLE, async |mut db| raw_sql(AssertSqlSafe(sql)).execute(&mut *db).await.map(drop)).await
}

/// Keeps a connection busy for some seconds, and gives its session's id.
async fn session(pool: &Pool, limit: Duration, seconds: f64) -> Result<i32> {
    let id = query_scalar("SELECT pg_backend_pid() FROM pg_sleep($1)").bind(seconds);
    pool.run(limit, async |mut db| id.fetch_one(&mut *db).await).await
}

async fn new_user(admin: &Pool, options: &str) -> Url {
    let (user, mut url) = (format!("user_{}", Uuid::new_v4().simple()), server());
    execute(admin, format!("CREATE USER {user} PASSWORD '{}' {options}", url.password().unwrap())).await.unwrap();
    url.set_username(&user).unwrap();
    url
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn a_queue_that_moves_may_be_longer_than_the_time_limit() {
    let (pool, began) = (pool_on(&server(), 2), Instant::now());
    let ids = join_all((0..200).map(|_| session(&pool, Duration::from_secs(4), 0.05))).await;
    assert!(began.elapsed() > Duration::from_secs(4));
    assert_eq!(std::collections::BTreeSet::from_iter(ids.into_iter().map(Result::unwrap)).len(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn a_queue_that_stands_still_fails_together() {
    let pool = pool_on(&server(), 1);
    // One after the other, they would take over three minutes.
    let calls = join_all((0..200).map(|_| session(&pool, Duration::from_secs(1), 5.0)));
    assert!(timeout(AMPLE, calls).await.unwrap().iter().all(|call| matches!(call, Err(StoreError::TimedOut))));
    session(&pool, AMPLE, 0.0).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn a_call_that_fails_or_is_abandoned_costs_no_connection_and_leaves_no_transaction() {
    let pool = pool_on(&server(), 1);
    let first = session(&pool, AMPLE, 0.0).await.unwrap();
    let raise = "DO $$ BEGIN RAISE 'no' USING DETAIL = E'two\\nlines', HINT = 'try this'; END $$";
    let error = execute(&pool, raise.into()).await.unwrap_err();
    assert_eq!(error.to_string(), "no (detail: two lines) (hint: try this)");
    timeout(Duration::from_millis(20), session(&pool, AMPLE, 0.2)).await.unwrap_err();
    pool.run(AMPLE, async |mut db| db.begin().await.map(drop)).await.unwrap();

    // Waiting for the place shows that the connection is back, without sending anything on it.
    drop(pool.places.acquire().await);
    let state = query_scalar::<_, String>("SELECT state FROM pg_stat_activity WHERE pid = $1").bind(first);
    let state = pool_on(&server(), 1).run(AMPLE, async |mut db| state.fetch_one(&mut *db).await).await;
    assert_eq!(state.unwrap(), "idle");
    assert_eq!(session(&pool, AMPLE, 0.0).await.unwrap(), first);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn lost_connections_fail_one_call_between_them() {
    let (admin, pool) = (pool_on(&server(), 1), pool_on(&server(), 3));
    let all_hold_one = &Barrier::new(3);
    let hold = move |mut db: Session| async move {
        all_hold_one.wait().await;
        query_scalar::<_, i32>("SELECT pg_backend_pid()").fetch_one(&mut *db).await
    };
    for id in join_all((0..3).map(|_| pool.run(AMPLE, hold))).await {
        execute(&admin, format!("SELECT pg_terminate_backend({}, 60000)", id.unwrap())).await.unwrap();
    }
    session(&pool, AMPLE, 0.0).await.unwrap_err();
    session(&pool, AMPLE, 0.0).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn at_the_limit_calls_share_what_is_open_or_name_the_cause() {
    let url = new_user(&pool_on(&server(), 1), "CONNECTION LIMIT 1").await;
    let pool = pool_on(&url, 4);
    let only = session(&pool, AMPLE, 0.0).await.unwrap();
    for id in join_all((0..20).map(|_| session(&pool, AMPLE, 0.05))).await {
        assert_eq!(id.unwrap(), only);
    }
    let error = session(&pool_on(&url, 1), AMPLE, 0.0).await.unwrap_err();
    assert!(matches!(&error, StoreError::TooManyConnections(it) if it.cause.contains("for role")), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn a_login_that_hangs_fails_no_call_while_another_connection_works() {
    let (port, mut url) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server());
    let database = (url.host_str().unwrap().to_owned(), url.port().unwrap());
    url.set_port(Some(port.local_addr().unwrap().port())).unwrap();
    // Later connections stay in the port's backlog, and get no answer.
    tokio::spawn(async move {
        let (mut first, _) = port.accept().await.unwrap();
        let mut database = TcpStream::connect(database).await.unwrap();
        _ = tokio::io::copy_bidirectional(&mut first, &mut database).await;
    });
    let pool = pool_on(&url, 4);
    let only = session(&pool, AMPLE, 0.0).await.unwrap();
    for id in join_all((0..20).map(|_| session(&pool, AMPLE, 0.01))).await {
        assert_eq!(id.unwrap(), only);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL; run tests/run"]
async fn a_refused_login_is_not_an_outage() {
    let admin = pool_on(&server(), 1);
    for (options, cause) in [("NOLOGIN", "not permitted to log in"), ("VALID UNTIL '2000-01-01'", "password")] {
        let error = session(&pool_on(&new_user(&admin, options).await, 1), AMPLE, 0.0).await.unwrap_err();
        assert!(matches!(&error, StoreError::LoginRefused(it) if it.cause.contains(cause)), "{error}");
    }
    let (closed, mut url) = (tokio::net::TcpSocket::new_v4().unwrap(), server());
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    url.set_port(Some(closed.local_addr().unwrap().port())).unwrap();
    let error = session(&pool_on(&url, 1), AMPLE, 0.0).await.unwrap_err();
    assert!(error.refusal().is_none(), "{error}");
}
