//! The cluster as a whole.

use super::*;

pub fn api_versions(s: &mut Stage) {
    ask!(s, "the versions", ApiVersionsRequest { client_software_name: "a-client", client_software_version: "1.0" });
    if s.version >= 3 {
        ask!(s, "an illegal name", ApiVersionsRequest { client_software_name: "a b", client_software_version: "1" });
        ask!(s, "no name", ApiVersionsRequest {});
    }
    let mut frame = s.client.frame(3, &request!(ApiVersionsRequest {}));
    frame[7] = 99;
    s.provoke("a version from the future", &frame);
    frame[4] = 99;
    s.provoke("an unknown API", &frame);
}

pub fn update_features(s: &mut Stage) {
    for (case, feature, level) in [
        ("the present level", "group.version", 1),
        ("too high a level", "group.version", 99),
        ("a negative level", "group.version", -1),
        ("a downgrade without consent", "group.version", 0),
        ("an unknown feature", "no.such.version", 1),
    ] {
        ask!(s, case, UpdateFeaturesRequest { feature_updates: [{ feature: feature, max_version_level: level }] });
    }
    ask!(s, "nothing", UpdateFeaturesRequest {});
    if s.version >= 1 {
        ask!(s, "a downgrade", UpdateFeaturesRequest {
            validate_only: true, feature_updates: [{ feature: "group.version", upgrade_type: 2 }]
        });
    }
}

pub fn describe_quorum(s: &mut Stage) {
    for (case, topic, index) in [
        ("the log", "__cluster_metadata", 0),
        ("another partition", "__cluster_metadata", 1),
        ("another topic", "t", 0),
    ] {
        ask!(s, case, DescribeQuorumRequest { topics: [{ topic_name: topic, partitions: [{ partition_index: index }] }] });
    }
    ask!(s, "nothing", DescribeQuorumRequest {});
}

pub fn describe_cluster(s: &mut Stage) {
    ask!(s, "the same cluster as in Metadata", MetadataRequest {});
    ask!(s, "the brokers", DescribeClusterRequest { include_fenced_brokers: s.version >= 2 });
    ask!(s, "operations", DescribeClusterRequest { include_cluster_authorized_operations: true });
    if s.version >= 1 {
        ask!(s, "the controllers", DescribeClusterRequest { endpoint_type: 2 });
        ask!(s, "an unknown endpoint type", DescribeClusterRequest { endpoint_type: 9 });
    }
}

pub fn find_coordinator(s: &mut Stage) {
    let find = |version, kind: i8, key: &str| match version {
        4.. => request!(FindCoordinatorRequest { key_type: kind, coordinator_keys: [key, "another"] }),
        _ => request!(FindCoordinatorRequest { key_type: kind, key: key }),
    };
    let kinds = if s.version == 0 { &[("a group", 0)][..] } else { &[("a group", 0), ("a transaction", 1)] };
    for &(case, kind) in kinds {
        let request = find(s.version, kind, &s.name("key"));
        s.until(&request, |reply| {
            reply.error_code == 0 && reply.coordinators.iter().all(|found| found.error_code == 0)
        });
        s.ask(case, &request);
    }
    s.ask("an empty key", &find(s.version, 0, ""));
    if s.version >= 1 {
        s.ask("a share partition", &find(s.version, 2, "malformed"));
        s.ask("an unknown key type", &find(s.version, 9, "key"));
    }
    if s.version >= 4 {
        ask!(s, "nothing", FindCoordinatorRequest {});
    }
}

/// In a filter of ACLs, this matches every type, operation or permission.
const ANY: i8 = 1;

pub fn describe_acls(s: &mut Stage) {
    ask!(s, "all", DescribeAclsRequest { resource_type_filter: ANY, operation: ANY, permission_type: ANY });
}

pub fn create_acls(s: &mut Stage) {
    ask!(s, "one", CreateAclsRequest {
        creations: [{
            resource_type: 2, resource_name: "t", principal: "User:a", host: "*", operation: 3, permission_type: 3
        }]
    });
}

pub fn delete_acls(s: &mut Stage) {
    ask!(s, "all", DeleteAclsRequest {
        filters: [{ resource_type_filter: ANY, operation: ANY, permission_type: ANY }]
    });
}
