//! Asks about any consumer group, through a consumer that has not joined it.
//!
//! Close the consumer after a failure. It would keep asking the same broker, and a request may still be under way.

use rdkafka::TopicPartitionList;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::consumer::KafkaConsumer;
use crate::kafka::REQUEST_TIMEOUT;
use crate::kafka::failure::{Failure, Result};
use crate::kafka::ffi::{self, GroupMember, PartitionOffset, RequestError};

impl KafkaConsumer {
    /// A group that does not exist has no members.
    pub fn describe_group(&self, group: &str) -> Result<Vec<GroupMember>> {
        self.check_answer(group, ffi::describe_group(self.queue(), group, REQUEST_TIMEOUT))
    }

    /// The offsets that a group has committed in these partitions, or in any.
    pub fn list_group_offsets(
        &self,
        group: &str,
        partitions: Option<&TopicPartitionList>,
    ) -> Result<Vec<PartitionOffset>> {
        self.check_answer(group, ffi::list_group_offsets(self.queue(), group, partitions, REQUEST_TIMEOUT))
    }

    /// A group that does not exist counts as deleted.
    pub fn delete_group(&self, group: &str) -> Result<()> {
        match ffi::delete_group(self.queue(), group, REQUEST_TIMEOUT) {
            Ok(Ok(()) | Err(Code::GroupIdNotFound)) => Ok(()),
            Ok(Err(code)) | Err(RequestError::Failed { code, .. }) => {
                Err(Failure::Broken(format!("Kafka does not delete the group {group}: {code}")))
            }
            Err(error) => Err(self.errors().request_failed(error)),
        }
    }

    /// Gives `false` only if the broker says that this user may not be a member of the group.
    pub fn may_join(&self, group: &str) -> Result<bool> {
        match ffi::rights_on_group(self.queue(), group, REQUEST_TIMEOUT) {
            Ok(Ok(rights)) => Ok(rights.may_read),
            Ok(Err(code)) | Err(RequestError::Failed { code, .. }) => Ok(code != Code::GroupAuthorizationFailed),
            Err(error) => Err(self.errors().request_failed(error)),
        }
    }

    fn check_answer<T>(
        &self,
        group: &str,
        answer: std::result::Result<std::result::Result<Vec<T>, Code>, RequestError>,
    ) -> Result<Vec<T>> {
        match answer {
            Ok(Ok(items)) => Ok(items),
            Ok(Err(Code::GroupIdNotFound)) => Ok(Vec::new()),
            Ok(Err(code)) => Err(Failure::Broken(format!("Kafka does not describe the group {group}: {code}"))),
            Err(error) => Err(self.errors().request_failed(error)),
        }
    }
}
