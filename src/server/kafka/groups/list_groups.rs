//! ListGroups, v0–5.
//!
//! Clients ask every broker and join the answers, so each broker lists only the groups that hash to it. That does not
//! depend on who owns them, which may be nobody.

use std::collections::HashSet;

use kafka_protocol::ResponseError::CoordinatorNotAvailable;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{GroupId, ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;

use crate::pure::acl::Resource;
use crate::pure::group::Summary;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::view::ClusterView;

impl Serve for ListGroupsRequest {
    async fn serve(self, call: &mut Call<'_>) -> ListGroupsResponse {
        let journal = &call.broker.journal;
        let version = call.version;
        if journal.try_catch_up_to(call.arrived).await.is_err() {
            return ListGroupsResponse::default().with_error_code(CoordinatorNotAvailable.code());
        }
        let view = ClusterView::of(call);
        let sees_all = call.sees(Resource::Cluster);
        let ours: Vec<(String, Summary)> = (journal.ledger().groups())
            .filter(|group| view.lists(group.id) && (sees_all || call.sees(Resource::Group(group.id))))
            .map(|group| (group.id.to_string(), group.summary()))
            .collect();

        let has_state = filter(&self.states_filter);
        let has_kind = filter(&self.types_filter);
        let wanted = ours.into_iter().filter(|(_, group)| has_state(group.state.name()) && has_kind(group.kind.name()));
        let listed = |(id, group): (String, Summary)| {
            ListedGroup::default()
                .with_group_id(GroupId(id.into()))
                .with_protocol_type(group.protocol_type.into())
                .with_group_state(if version >= 4 { group.state.name() } else { "" }.into())
                .with_group_type(if version >= 5 { group.kind.name() } else { "" }.into())
        };
        ListGroupsResponse::default().with_groups(wanted.map(listed).collect())
    }
}

/// An empty list of names matches everything. Case does not matter.
fn filter(names: &[StrBytes]) -> impl Fn(&str) -> bool {
    let names: HashSet<String> = names.iter().map(|name| name.trim().to_lowercase()).collect();
    move |name| names.is_empty() || names.contains(&name.to_lowercase())
}
