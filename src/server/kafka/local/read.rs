//! Reading ranges of offsets. A Fetch request cannot say where to stop, and its answer is copied into one frame.

use std::ops::Range;

use bytes::Bytes;

use super::{CLIENT_ID, Declined, Fetched, Local, Reason};
use crate::pure::acl::quota::QuotaKind;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::limits::QUOTA_BURST;
use crate::pure::usage::{Client, Locality, Part};
use crate::runtime::budget::Reservation;
use crate::server::kafka::counting;
use crate::services::read::{Delivery, Want};

impl Local {
    /// The batches that overlap each of the ranges, which are of one topic and not empty, until `max_bytes` are spent. There is at
    /// least one, and they count against the quota. The caller has checked the permission, and keeps the reservation for
    /// as long as the batches.
    pub async fn read(
        &mut self,
        ranges: &[(PartitionId, Range<Offset>)],
        max_bytes: usize,
        read_committed: bool,
    ) -> Result<(Vec<Fetched>, Reservation), Declined> {
        let (broker, user) = (&self.broker, &self.connection.caller.user);
        let charge = |bytes: usize| broker.access.charge(QuotaKind::Fetch, user, CLIENT_ID, bytes as f64);
        let allowance = charge(0).map_or(usize::MAX, |quota| (quota.rate * QUOTA_BURST.as_secs_f64()) as usize);
        let max_bytes = max_bytes.min(allowance);
        let wants = Vec::from_iter(ranges.iter().map(|(partition, offsets)| Want {
            partition: *partition,
            offsets: offsets.clone(),
            max_bytes,
            with_aborted: read_committed,
        }));
        let delivery = Delivery { takes_files: false, enough: max_bytes, takes_overlap: true };
        let (results, memory) = broker.reader.read_for(&wants, max_bytes, delivery).await;

        let failed =
            || Declined::new(Reason::Unavailable, "the bucket or the metadata store did not answer; try again");
        let (mut fetched, mut part) = (Vec::with_capacity(wants.len()), Part::default());
        for (want, records) in wants.iter().zip(results) {
            let records = records.map_err(|_| failed())?;
            // Files are read one at a time, on threads that producers need too.
            let mut runs = Vec::with_capacity(records.pieces.len());
            for piece in records.pieces {
                runs.push(piece.into_bytes().await.map_err(|_| failed())?);
            }
            let bytes = runs.iter().map(Bytes::len).sum::<usize>() as u64;
            part.topic = Some(want.partition.topic);
            part.bytes += bytes;
            // As for a fetch, offsets stand for records, unless they leap.
            part.records += records.next_offset.abs_diff(want.offsets.start).min(bytes);
            fetched.push(Fetched {
                partition: want.partition.index,
                end: want.offsets.end,
                after: records.after,
                runs,
                aborted: records.aborted.iter().map(|it| (it.producer, it.first_offset)).collect(),
            });
        }
        let bytes = part.bytes as usize;
        if bytes == 0 {
            return Err(failed());
        }
        charge(bytes);
        broker.metrics.fetch_bytes.add(Locality::Unknown.name(), bytes);
        counting::read(&broker.usage, &Client { user: user.as_str().into(), id: CLIENT_ID.into() }, part);
        Ok((fetched, memory))
    }
}
