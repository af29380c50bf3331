//! Asking every agent, and adding up their answers.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::timeout;

use super::{Usage, request};
use crate::io::peer::{PeerCallKind, PeerError};
use crate::pure::format;
use crate::pure::ids::{Incarnation, Timestamp};
use crate::pure::limits::{USAGE_PATIENCE, USAGE_STEP};
use crate::pure::usage::{ConnectionFilter, Counts, History, Question, Report, Tally, Totals, Window, step_of};
use crate::runtime::clock;
use crate::services::clients::Listing;
use crate::services::cluster::Registration;

/// An agent that should have answered.
pub struct Asked {
    pub id: Incarnation,
    pub registration: Registration,
    /// Why the figures lack it, if they do.
    pub missing: Option<String>,
}

/// What the cluster did in a window.
pub struct Measured {
    /// It is shorter than the window if no agent's books reach back so far.
    pub seconds: f64,
    pub tally: Tally,
    /// The counts and the number of connections of each agent that answered.
    pub by_agent: BTreeMap<Incarnation, (Counts, u64)>,
}

impl Usage {
    pub async fn measure(&self, window: Window) -> (Measured, Vec<Asked>) {
        let _turn = self.surveys.acquire().await;
        let now = clock::now();
        let (from, mut began) = (window.start(now), now);
        let (mut tally, mut by_agent) = (Tally::default(), BTreeMap::new());
        let take = |agent: Incarnation, answer: Bytes| {
            let report: Report = format::decode(&answer).ok()?;
            began = began.min(report.began);
            tally.add(&report.tally);
            by_agent.insert(agent, (report.tally.totals.counts, report.connections));
            Some(())
        };
        let asked = self.survey(Question::Report(window, from), take).await;
        // The first requests of a new cluster are no rate yet.
        let seconds = now.since(from.max(began)).as_secs_f64().max(1.0);
        (Measured { seconds, tally, by_agent }, asked)
    }

    /// The steps that have ended, each with its start, as far back as `span` and the agents' books go.
    pub async fn history(&self, span: Duration) -> (Vec<(Timestamp, Totals)>, Vec<Asked>) {
        let _turn = self.surveys.acquire().await;
        let now = clock::now();
        let (from, mut began) = (step_of(now - span), now);
        let mut sums = BTreeMap::<Timestamp, Totals>::new();
        let take = |_: Incarnation, answer: Bytes| {
            let history: History = format::decode(&answer).ok()?;
            began = began.min(history.began);
            for (start, totals) in &history.steps {
                *sums.entry(*start).or_default() += totals;
            }
            Some(())
        };
        let asked = self.survey(Question::History(from), take).await;
        let starts = std::iter::successors(Some(from.max(step_of(began))), |start| Some(*start + USAGE_STEP));
        let ended = starts.take_while(|start| *start < step_of(now));
        (ended.map(|start| (start, sums.remove(&start).unwrap_or_default())).collect(), asked)
    }

    pub async fn connections(&self, filter: ConnectionFilter) -> (Listing, Vec<Asked>) {
        let _turn = self.surveys.acquire().await;
        let (mut listing, limit) = (Listing::default(), filter.limit);
        let take = |_: Incarnation, answer: Bytes| {
            listing.add(serde_json::from_slice(&answer).ok()?, limit);
            Some(())
        };
        let asked = self.survey(Question::Connections(filter), take).await;
        (listing, asked)
    }

    /// Gives each answer to `take` as it comes. That returns `None` for one that it cannot read.
    async fn survey(
        &self,
        question: Question,
        mut take: impl FnMut(Incarnation, Bytes) -> Option<()> + Send,
    ) -> Vec<Asked> {
        let cluster = &self.parts.cluster;
        let (roster, mut calls, mut asked) = (cluster.roster(), FuturesUnordered::new(), Vec::new());
        for (id, registration) in &roster.agents {
            calls.push(self.ask(*id, registration, &question));
        }
        let answering = async {
            while let Some((id, answer)) = calls.next().await {
                let taken = answer.and_then(|bytes| take(id, bytes).ok_or_else(|| "its answer cannot be read".into()));
                asked.push(Asked { id, registration: roster.agents[&id].clone(), missing: taken.err() });
            }
        };
        let ((), silent) = tokio::join!(answering, cluster.silent_agents());
        for (id, registration) in silent.into_iter().filter(|(id, _)| !roster.agents.contains_key(id)) {
            let why = "its heartbeats have stopped: it hangs, has crashed, or cannot reach the database";
            asked.push(Asked { id, registration, missing: Some(why.into()) });
        }
        asked.sort_by_key(|it| (it.registration.zone.clone(), it.registration.address(), it.id));
        asked
    }

    async fn ask(
        &self,
        agent: Incarnation,
        registration: &Registration,
        question: &Question,
    ) -> (Incarnation, Result<Bytes, String>) {
        if agent == self.parts.cluster.incarnation {
            return (agent, self.answer(question).ok_or_else(|| "it has no answer".into()));
        }
        let Some(address) = &registration.peer else { return (agent, Err("it has no peer port".into())) };
        let call = self.parts.peers.call(address, PeerCallKind::Usage, request(agent, question));
        let answer = match timeout(USAGE_PATIENCE, call).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(PeerError::NeedsFormat(_))) => {
                Err("it cannot be asked at format 1; once every agent is upgraded, run `virga format --raise`".into())
            }
            Ok(Err(PeerError::Refused)) => Err(format!("its peer port, {address}, refused the question")),
            Ok(Err(_)) => Err(format!("its peer port, {address}, cannot be reached")),
            Err(_) => Err(format!("it did not answer within {USAGE_PATIENCE:?}")),
        };
        (agent, answer)
    }
}
