//! Grants a user access. rdkafka has no API for ACLs, so this calls librdkafka.

use std::ffi::CString;

use rdkafka::bindings;
use rdkafka::bindings::rd_kafka_AclOperation_t::*;
use rdkafka::bindings::rd_kafka_AclPermissionType_t::RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW;
use rdkafka::bindings::rd_kafka_ResourcePatternType_t::*;
use rdkafka::bindings::rd_kafka_ResourceType_t::*;

use super::client::Kafka;

const ANY_HOST: &std::ffi::CStr = c"*";
const NO_TIMEOUT: i32 = -1;

impl Kafka {
    /// Adds the ACLs for one row of `weir check --topics`.
    ///
    /// A `name` that ends in `*` is a prefix, and `operations` is a list with commas.
    #[allow(unsafe_code)]
    pub fn allow(&self, user: &str, kind: &str, name: &str, operations: &str) {
        let resource_type = match kind {
            "topic" => RD_KAFKA_RESOURCE_TOPIC,
            "group" => RD_KAFKA_RESOURCE_GROUP,
            _ => RD_KAFKA_RESOURCE_TRANSACTIONAL_ID,
        };
        let pattern_type =
            if name.ends_with('*') { RD_KAFKA_RESOURCE_PATTERN_PREFIXED } else { RD_KAFKA_RESOURCE_PATTERN_LITERAL };
        let resource_name = CString::new(name.trim_end_matches('*')).unwrap();
        let principal = CString::new(format!("User:{user}")).unwrap();

        let admin = self.admin();
        let client = admin.inner().native_ptr();
        for operation in operations.split(',') {
            let operation = match operation {
                "read" => RD_KAFKA_ACL_OPERATION_READ,
                "write" => RD_KAFKA_ACL_OPERATION_WRITE,
                "create" => RD_KAFKA_ACL_OPERATION_CREATE,
                "delete" => RD_KAFKA_ACL_OPERATION_DELETE,
                "describe" => RD_KAFKA_ACL_OPERATION_DESCRIBE,
                other => panic!("no such operation: {other}"),
            };
            let mut error_text = [0];
            // SAFETY: the client is live, the request copies the binding, and all that is made here is destroyed.
            unsafe {
                let queue = bindings::rd_kafka_queue_new(client);
                let mut binding = bindings::rd_kafka_AclBinding_new(
                    resource_type,
                    resource_name.as_ptr(),
                    pattern_type,
                    principal.as_ptr(),
                    ANY_HOST.as_ptr(),
                    operation,
                    RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW,
                    error_text.as_mut_ptr(),
                    error_text.len(),
                );
                bindings::rd_kafka_CreateAcls(client, &mut binding, 1, std::ptr::null(), queue);
                let answer = bindings::rd_kafka_queue_poll(queue, NO_TIMEOUT);
                bindings::rd_kafka_event_destroy(answer);
                bindings::rd_kafka_AclBinding_destroy(binding);
                bindings::rd_kafka_queue_destroy(queue);
            }
        }
    }
}
