//! A share group's place in a topic that is deleted and undeleted.

use super::*;
use crate::storage::{delete_topic, topic_command};

#[test]
fn a_share_group_goes_on_where_it_was_whether_or_not_its_owner_stayed() {
    for restarts in [false, true] {
        let dev = Dev::new();
        let mut agent = dev.start();
        fill(&mut agent.client(), 4);
        let mut worker = join(&agent);
        worker.take(3);
        worker.acknowledge(0..=1, ACCEPT).unwrap();
        delete_topic(&mut agent.client(), TOPIC);
        assert_eq!(agent.client().share_offsets(GROUP), []);
        eventually("the lock has ended", || {
            agent.metric("virga_share_records_total", &[("event", "abandoned")]) == 1.0
        });
        worker.leave();
        if restarts {
            agent.kill();
            agent = dev.start();
            // The group is loaded while the topic is deleted.
            eventually("the group has an owner", || agent.status(&format!("/virga/v1/groups/{GROUP}")) == 200);
        }
        topic_command(&agent, &format!("undelete {TOPIC}")).success();
        assert_eq!(agent.client().share_offsets(GROUP), [(2, 2)]);
        assert_eq!(join(&agent).take(9), [(2, 2), (3, 1)]);
    }
}
