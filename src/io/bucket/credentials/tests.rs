use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures::future::join_all;
use tokio::time::sleep;

use super::*;

const SLOW: Duration = Duration::from_secs(5);

fn issued(number: u32, seconds_left: u64) -> Issued<u32> {
    Issued { credential: number.into(), expiry: Some(SystemTime::now() + Duration::from_secs(seconds_left)) }
}

/// Starts with the credential 0, whose provider is slow and fails the first time. Also gives how often it was asked.
async fn starting_with(seconds_left: u64) -> (Credentials<u32>, Arc<AtomicU32>) {
    let asked = Arc::<AtomicU32>::default();
    let counter = asked.clone();
    let source: Source<u32> = Box::new(move || {
        let number = counter.fetch_add(1, SeqCst) + 1;
        sleep(SLOW).map(move |()| if number == 1 { Err("denied".into()) } else { Ok(issued(number, 3600)) }).boxed()
    });
    let credentials = Credentials::new(issued(0, seconds_left), source);
    sleep(RENEWAL_PAUSE).await;
    (credentials, asked)
}

/// What many requests at once get, which must be the same for all.
async fn get(credentials: &Credentials<u32>) -> Result<u32, String> {
    let outcomes = join_all((0..10).map(|_| credentials.get_credential())).await;
    let mut outcomes = Vec::from_iter(outcomes.into_iter().map(|it| it.map(|it| *it).map_err(|it| root_cause(&it))));
    outcomes.dedup();
    assert_eq!(outcomes.len(), 1);
    outcomes.remove(0)
}

#[tokio::test(start_paused = true)]
async fn those_that_still_hold_are_used_without_waiting_until_a_renewal_works() {
    let (credentials, asked) = starting_with(200).await;
    for expected in [0, 0, 2, 2] {
        let began = Instant::now();
        assert_eq!((get(&credentials).await, began.elapsed()), (Ok(expected), Duration::ZERO));
        sleep(2 * SLOW).await;
    }
    assert_eq!(asked.load(SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn once_they_have_expired_requests_share_a_renewal_and_hear_why_it_failed() {
    let (credentials, asked) = starting_with(0).await;
    for _ in 0..2 {
        assert_eq!(get(&credentials).await, Err("the credentials have expired, and cannot be renewed: denied".into()));
    }
    sleep(RENEWAL_PAUSE).await;
    assert_eq!((get(&credentials).await, asked.load(SeqCst)), (Ok(2), 2));
}

#[tokio::test(start_paused = true)]
async fn a_token_of_the_library_s_outlasts_a_failed_renewal() {
    #[derive(Debug, Default)]
    struct OnlyOnce(AtomicU32);

    #[async_trait]
    impl CredentialProvider for OnlyOnce {
        type Credential = u32;

        async fn get_credential(&self) -> object_store::Result<Arc<u32>> {
            match self.0.fetch_add(1, SeqCst) {
                0 => Ok(7.into()),
                _ => Err(object_store::Error::Generic { store: "test", source: "denied".into() }),
            }
        }
    }

    let provider = Arc::new(OnlyOnce::default());
    let credentials = Credentials::<u32>::of_library(provider.clone()).await.unwrap();
    for _ in 0..3 {
        sleep(SLOW).await;
        assert_eq!(get(&credentials).await, Ok(7));
    }
    assert!(provider.0.load(SeqCst) > 2);
}
