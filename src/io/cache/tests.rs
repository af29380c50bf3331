use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use tempfile::TempDir;
use uuid::Uuid;

use super::*;
use crate::pure::ids::{Timestamp, TopicId};
use crate::pure::limits::HOT_SEGMENT_PATIENCE;
use crate::pure::record::BatchEnd;
use crate::pure::record::testing::valid_batch;

const LOG: LogId = LogId { partition: PartitionId { topic: TopicId(Uuid::max()), index: 0 }, reloads: 1 };

/// An extent of one record at `offset`, in an object of its own.
fn extent(offset: Offset) -> (Placed, Ready<Bytes>) {
    let bytes: Vec<u8> = valid_batch(&[&[offset as u8; 1000]], None).pieces().flatten().copied().collect();
    let (object, range) = (ObjectId::ingest(0, Timestamp(offset), 0), ByteRange::between(0, bytes.len() as u32));
    let source = Source::Ingest { object, object_len: range.len, range };
    let extent = Extent { source, base_offset: offset, end_offset: offset + 1, max_timestamp: Timestamp(0) };
    (Placed { log: LOG, extent }, Ready::fill(bytes, &extent).unwrap())
}

fn bytes_of(offsets: impl IntoIterator<Item = Offset>) -> Vec<u8> {
    offsets.into_iter().flat_map(|offset| extent(offset).1.bytes).collect()
}

/// An extent of a segment that covers `offsets` and holds `bytes`.
fn merged(offsets: Range<Offset>, bytes: &[u8]) -> Placed {
    let (object, range) = (ObjectId::segment(0, Timestamp(0), 0), ByteRange::between(0, bytes.len() as u32));
    let source = Source::Segment { object, range, crc: crc_fast::crc32_iscsi(bytes) };
    let extent = Extent { source, base_offset: offsets.start, end_offset: offsets.end, max_timestamp: Timestamp(0) };
    Placed { log: LOG, extent }
}

struct Fixture {
    caches: Arc<Caches>,
    folder: TempDir,
}

impl Fixture {
    /// Its disk has room for so many extents.
    fn new(extents: u64) -> Fixture {
        Fixture::with(extents, &Memory::share_out(100 << 20, 1))
    }

    fn with(extents: u64, shares: &Memory) -> Fixture {
        let (folder, size) = (TempDir::new().unwrap(), extents * extent(0).1.bytes.len() as u64);
        Fixture { caches: Caches::new(folder.path().join("cache"), size, shares, Arc::default()), folder }
    }

    async fn write(&self, offsets: impl IntoIterator<Item = Offset>) {
        let cache = |(placed, ready): (Placed, _)| {
            self.caches.memory.insert(&placed.extent, ready);
            placed
        };
        self.caches.keep_hot(offsets.into_iter().map(extent).map(cache).collect());
        self.caches.written().await;
    }

    async fn replay(&self, offsets: Range<Offset>) {
        self.caches
            .keep_replayed(offsets.map(extent).map(|(placed, ready)| ((&placed.extent).into(), ready)).collect());
        self.caches.written().await;
    }

    fn kept(&self, offsets: Range<Offset>) -> Vec<Offset> {
        offsets.filter(|offset| self.caches.disk.contains(&extent(*offset).0)).collect()
    }

    async fn parts(&self, placed: Placed) -> Option<Vec<Ready>> {
        self.caches.disk.get(&[placed]).await.remove(0)
    }

    async fn read(&self, placed: Placed) -> Option<Vec<u8>> {
        Some(Ready::join(self.parts(placed).await?).await.unwrap().into())
    }

    async fn file_of(&self, offset: Offset) -> FileRange {
        let Piece::File(range) = self.parts(extent(offset).0).await.unwrap().remove(0).bytes else { panic!() };
        range
    }
}

#[test]
fn cuts_fall_between_batches() {
    let ends = [(3, 12), (5, 13), (9, 20)].map(|(byte, next_offset)| BatchEnd { byte, next_offset });
    let ready = Ready { bytes: Piece::Memory("aaabbcccc".into()), ends: ends.into() };
    for (offset, limit, at_least_one, expected) in [
        (10, 99, false, Some(("aaabbcccc", 20))),
        (11, 8, false, Some(("aaabb", 13))),
        (12, 6, false, Some(("bbcccc", 20))),
        (19, 3, false, None),
        (19, 0, true, Some(("cccc", 20))),
        (20, 99, true, None),
    ] {
        let cut = ready.cut(offset..20, limit, at_least_one).map(|(piece, next)| match piece {
            Piece::Memory(bytes) => (bytes, next),
            Piece::File(_) => unreachable!(),
        });
        assert_eq!(cut, expected.map(|(text, next)| (Bytes::from(text), next)), "from {offset} within {limit}");
    }
    assert_eq!(ready.cut(10..13, 99, true).map(|(piece, next)| (piece.len(), next)), Some((5, 13)));
}

#[tokio::test]
async fn the_oldest_extents_go_but_not_from_under_a_reader() {
    let cache = Fixture::new(16);
    cache.write([0]).await;
    let held = cache.file_of(0).await;
    cache.write(1..40).await;

    assert_eq!(cache.kept(0..40), Vec::from_iter(24..40));
    assert_eq!(held.read().await.unwrap(), bytes_of([0]));
    assert_eq!(cache.read(extent(39).0).await, Some(bytes_of([39])));
    assert_eq!(std::fs::read_dir(cache.folder.path().join("cache")).unwrap().count(), 0);
}

#[tokio::test]
async fn replays_take_what_is_free_and_then_only_their_share() {
    let cache = Fixture::new(32);
    cache.write(0..8).await;
    cache.replay(1000..1100).await;
    assert_eq!([cache.kept(0..8), cache.kept(1000..1100)], [0..8, 1076..1100].map(Vec::from_iter));

    cache.write(8..100).await;
    assert_eq!([cache.kept(0..100), cache.kept(1000..1100)], [68..100, 0..0].map(Vec::from_iter));
    cache.replay(1100..1200).await;
    assert_eq!([cache.kept(0..100), cache.kept(1100..1200)], [72..100, 1196..1200].map(Vec::from_iter));
}

#[tokio::test]
async fn merged_records_are_found_unless_compaction_has_changed_them() {
    let cache = Fixture::new(1000);
    cache.write([0, 1, 3, 2, 5]).await;
    let parts = cache.parts(merged(0..4, &bytes_of(0..4))).await.unwrap();
    assert_eq!(Vec::from_iter(parts.iter().map(Ready::end_offset)), [2, 3, 4]);
    assert_eq!(cache.read(merged(1..4, &bytes_of(1..4))).await, Some(bytes_of(1..4)));

    assert_eq!(cache.read(merged(3..6, &bytes_of(3..6))).await, None, "a batch was never kept");
    assert_eq!(cache.read(merged(0..4, &bytes_of([0, 3]))).await, None, "batches were removed");
    for _ in 0..2 {
        assert_eq!(cache.read(merged(0..2, &bytes_of([7, 1]))).await, None, "the size is the same by chance");
    }
    assert_eq!(cache.caches.metrics.disk_cache_errors.get(), 0);
}

#[tokio::test]
async fn offsets_of_another_history_are_not_served() {
    let (cache, reloaded) = (Fixture::new(1000), LogId { reloads: 2, ..LOG });
    let after_reload = |offset| Placed { log: reloaded, ..extent(offset).0 };
    cache.write([0]).await;
    assert_eq!(cache.read(after_reload(0)).await, None);

    cache.caches.keep_batches(vec![(reloaded, extent(1).1)]);
    cache.write([2]).await;
    assert_eq!([0, 1, 2].map(|offset| cache.caches.disk.contains(&after_reload(offset))), [false, true, false]);
}

#[tokio::test]
async fn a_full_index_drops_the_oldest_hot_segments() {
    let shares = Memory { hot_index: 100 * hot::HotIndex::BATCH_BYTES, ..Memory::share_out(100 << 20, 1) };
    let cache = Fixture::with(320, &shares);
    cache.write(0..300).await;
    let kept = cache.kept(0..300);
    assert!((50..100).contains(&kept.len()) && kept.iter().copied().eq(kept[0]..300), "{kept:?}");
    assert!(cache.caches.disk.hot.lock().memory() <= shares.hot_index);
}

#[tokio::test]
async fn the_memory_tier_is_full_only_while_the_disk_fails() {
    let shares = Memory { tail_cache: 40 * extent(0).1.weight(), ..Memory::share_out(100 << 20, 1) };
    for (does_disk_work, in_memory) in [(true, 10), (false, 40)] {
        let cache = Fixture::with(1000, &shares);
        if !does_disk_work {
            std::fs::write(cache.folder.path().join("cache"), "").unwrap();
        }
        for start in [0, 20, 40] {
            cache.write(start..start + 20).await;
        }
        assert_eq!(cache.caches.memory.size(), in_memory * extent(0).1.weight());
        assert_eq!(cache.kept(0..60).len(), if does_disk_work { 60 } else { 0 });
        assert_eq!(cache.caches.metrics.disk_cache_skipped_bytes.get() == 0, does_disk_work);
    }
}

#[tokio::test]
async fn merging_gets_only_sound_copies_of_whole_objects() {
    let cache = Fixture::new(1000);
    cache.write(0..4).await;
    (1..4).for_each(|offset| cache.caches.memory.remove((&extent(offset).0.extent).into()));
    let damaged = cache.file_of(3).await;
    damaged.file().write_all_at(b"!", damaged.bytes().end - 10).unwrap();
    let mut in_same_object = extent(2).0;
    in_same_object.log.partition.index = 1;

    let wanted = Vec::from_iter((0..5).map(|offset| extent(offset).0).chain([in_same_object]));
    let copies = cache.caches.copies(&wanted).await;
    let expected = [0, 1].map(|offset| (ExtentKey::from(&extent(offset).0.extent), extent(offset).1.bytes));
    assert_eq!(copies, expected.into());
}

#[tokio::test]
async fn a_damaged_file_is_a_miss() {
    let truncate: fn(&FileRange) = |range| range.file().set_len(10).unwrap();
    let flip_a_record: fn(&FileRange) = |range| range.file().write_all_at(b"!", 500).unwrap();
    let flip_an_offset: fn(&FileRange) = |range| range.file().write_all_at(&[1], 7).unwrap();
    for damage in [truncate, flip_a_record, flip_an_offset] {
        let cache = Fixture::new(1000);
        cache.write([0]).await;
        damage(&cache.file_of(0).await);
        assert_eq!(cache.read(merged(0..1, &bytes_of([0]))).await, None);
        assert_eq!((cache.kept(0..1), cache.caches.metrics.disk_cache_errors.get()), (vec![], 1));

        cache.write([1]).await;
        assert_eq!(cache.read(extent(1).0).await, Some(bytes_of([1])));
    }
}

#[tokio::test]
async fn what_comes_back_from_the_disk_beside_a_sound_range_is_checked_too() {
    let cache = Fixture::new(1000);
    cache.write(0..2).await;
    let (first, mut returned) = (cache.file_of(0).await, bytes_of(0..2));
    // As if the file had left the page cache, and a read of the first range had brought both back.
    first.file().set_len(0).unwrap();
    assert_eq!(first.read_at_once(), None);
    returned[first.len() + 500] ^= 1;
    first.file().write_all_at(&returned, 0).unwrap();

    assert_eq!(cache.read(extent(0).0).await, Some(bytes_of([0])));
    assert_eq!(cache.read(extent(1).0).await, None);
    assert_eq!(cache.caches.metrics.disk_cache_errors.get(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_fails_under_sendfile_is_given_up_but_not_for_a_socket_that_fails() {
    let cache = Fixture::new(1000);
    cache.write([0]).await;
    let (range, (socket, _consumer)) = (cache.file_of(0).await, std::os::unix::net::UnixStream::pair().unwrap());
    assert_eq!(range.send_to(&socket).unwrap(), range.len());
    let (closed, _other_end) = std::os::unix::net::UnixStream::pair().unwrap();
    closed.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(range.send_to(&closed).unwrap_err().kind(), io::ErrorKind::BrokenPipe);
    assert_eq!(cache.kept(0..1), [0]);

    range.file().set_len(0).unwrap();
    assert_eq!(range.send_to(&socket).unwrap(), 0);
    assert!(cache.kept(0..1).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_fetch_waits_only_for_a_disk_that_keeps_up() {
    let cache = Fixture::new(16);
    let wait_for = async |offset| {
        let began = tokio::time::Instant::now();
        cache.caches.await_hot(vec![extent(offset).0]).await;
        began.elapsed()
    };
    cache.write([0]).await;
    let (placed, ready) = extent(1);
    cache.caches.memory.insert(&placed.extent, ready);
    cache.caches.keep_hot(vec![placed]);
    assert!(wait_for(1).await < HOT_SEGMENT_PATIENCE);
    assert_eq!(cache.kept(0..2), [0, 1]);

    // This one never comes, as if the disk had hung.
    assert!(wait_for(2).await >= HOT_SEGMENT_PATIENCE);
    assert!(wait_for(2).await.is_zero());
    cache.write([3]).await;
    assert!(wait_for(2).await >= HOT_SEGMENT_PATIENCE);
}

#[tokio::test(start_paused = true)]
async fn no_fetch_waits_for_a_disk_that_refuses_writes() {
    let cache = Fixture::new(16);
    std::fs::write(cache.folder.path().join("cache"), "a file in the folder's place").unwrap();
    cache.write([0]).await;
    let began = tokio::time::Instant::now();
    cache.caches.await_hot(vec![extent(0).0]).await;
    assert!(began.elapsed().is_zero());
}
