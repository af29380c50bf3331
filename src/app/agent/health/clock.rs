//! Reports a wrong clock, and gets the cluster going again after its clock was set back.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, ensure};
use humantime::format_duration;
use tokio::time::{Instant, sleep};

use crate::io::metastore::Store;
use crate::pure::format::Version;
use crate::pure::limits::{HEALTH_CHECK, MAX_CLOCK_SKEW};
use crate::runtime::clock;
use crate::runtime::duties::Duty;
use crate::server::kafka::Broker;
use crate::services::cluster::Reading;
use crate::services::journal::Journal;

/// For a process that is about to append. The clock may have been set back while no agent ran.
pub async fn settle(store: &Store, may_slew: bool) -> anyhow::Result<()> {
    Reading::take(&**store).await?.vet(clock::wall(), Instant::now())?;
    mend(store, may_slew).await?;
    Reading::take(&**store).await?;
    Ok(())
}

/// Whether the journal's time may run slower than the clock until they meet. An agent that knows only format 1 would
/// take that difference for a fault of its own clock.
pub fn may_slew(journal: &Journal) -> bool {
    journal.has_format(Version::V2)
}

pub async fn watch(store: &Store, broker: &Broker) -> Infallible {
    let Broker { cluster, metrics, .. } = broker;
    let (mut previous, mut was_set_back) = (cluster.database_clock(), false);
    loop {
        sleep(HEALTH_CHECK).await;
        let reading = cluster.database_clock();
        if let Some(step) = reading.step_since(&std::mem::replace(&mut previous, reading)) {
            was_set_back |= step.millis < 0;
            let way = if step.millis < 0 { "was set back" } else { "stepped ahead, or this machine slept," };
            tracing::warn!("the database's clock {way} by {}", rounded(step.size()));
        }
        let verdict = check(store, broker, &mut was_set_back).await;
        metrics.duties.begin(Duty::CLOCK).end(&verdict);
        metrics.clock_lead_seconds.set(clock::now().since(clock::wall()).as_secs() as i64);
    }
}

async fn check(store: &Store, Broker { cluster, journal, .. }: &Broker, was_set_back: &mut bool) -> anyhow::Result<()> {
    // While this clock and the database's disagree, nothing says which of them to go by.
    cluster.now()?;
    // Less than this may be skew between the two, and leaves commands time to meet their deadlines.
    let lead = || Some(journal.ledger().time().since(clock::now())).filter(|lead| *lead > 2 * MAX_CLOCK_SKEW);
    if *was_set_back || (lead().is_some() && may_slew(journal)) {
        mend(store, may_slew(journal)).await?;
        *was_set_back = false;
        cluster.refresh(Instant::now()).await?;
    }
    let fix = if may_slew(journal) { "check the database's clock" } else { "run `virga format --raise`, or wait" };
    let lead = lead().unwrap_or_default();
    ensure!(
        lead.is_zero(),
        "the clock was set back, and is {} behind the journal's time, so every change misses its deadline; {fix}",
        rounded(lead)
    );
    Ok(())
}

async fn mend(store: &Store, may_slew: bool) -> anyhow::Result<()> {
    if let Some(slew) = store.mend_time(may_slew).await.context("cannot make up for a clock that was set back")? {
        let until = slew.until.to_string();
        tracing::warn!(until, "the clock is behind the journal's time, which will run slower until they meet");
    }
    Ok(())
}

fn rounded(span: Duration) -> impl std::fmt::Display {
    format_duration(Duration::from_secs(span.as_secs()))
}
