//! Asks for a topic's id, which changes when the topic is created again, and for what the client may do with it. The
//! Rust binding has no call for these.

use std::ffi::{CStr, CString};
use std::ptr::NonNull;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;

use super::raw::Queue;
use crate::error::{Result, invalid, unavailable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    Read,
    Write,
    DescribeConfigs,
}

pub struct Description {
    pub id: String,
    /// `None` unless they were asked for, and the broker tells them.
    pub permissions: Option<Vec<Permission>>,
}

/// `None` when the topic does not exist.
pub fn describe<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &str,
    broker: i32,
    wait: Duration,
    with_permissions: bool,
) -> Result<Option<Description>> {
    let name = CString::new(topic).map_err(invalid)?;
    let answers = Queue::new(consumer);
    request_description(consumer, &name, broker, wait, with_permissions, &answers);
    let description = match Answer::wait_for(&answers, 2 * wait) {
        Some(answer) => answer.read(),
        None => Err(RDKafkaErrorCode::OperationTimedOut),
    };
    match description {
        Ok(description) => Ok(Some(description)),
        Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
        Err(code) => Err(unavailable(format!("Kafka does not answer: {code}"))),
    }
}

fn request_description<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    name: &CStr,
    broker: i32,
    wait: Duration,
    with_permissions: bool,
    answers: &Queue,
) {
    let client = consumer.client().native_ptr();
    // SAFETY: the client, the name and the queue are borrowed, and each buffer for an error has the one byte that is
    // declared. The request copies its arguments, which are then destroyed.
    unsafe {
        let topics = sys::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let options =
            sys::rd_kafka_AdminOptions_new(client, sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        sys::rd_kafka_AdminOptions_set_request_timeout(options, wait.as_millis() as i32, [0; 1].as_mut_ptr(), 1);
        // By default the request waits for a controller, which not every broker names.
        sys::rd_kafka_AdminOptions_set_broker(options, broker, [0; 1].as_mut_ptr(), 1);
        sys::rd_kafka_AdminOptions_set_include_authorized_operations(options, with_permissions.into());
        sys::rd_kafka_DescribeTopics(client, topics, options, answers.as_ptr());
        sys::rd_kafka_AdminOptions_destroy(options);
        sys::rd_kafka_TopicCollection_destroy(topics);
    }
}

fn check(code: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    if code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR { Ok(()) } else { Err(code.into()) }
}

fn permission_of(operation: &sys::rd_kafka_AclOperation_t) -> Option<Permission> {
    match operation {
        sys::rd_kafka_AclOperation_t::RD_KAFKA_ACL_OPERATION_READ => Some(Permission::Read),
        sys::rd_kafka_AclOperation_t::RD_KAFKA_ACL_OPERATION_WRITE => Some(Permission::Write),
        sys::rd_kafka_AclOperation_t::RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS => Some(Permission::DescribeConfigs),
        _ => None,
    }
}

/// The event that answers the request. It owns all that is read from it.
struct Answer(NonNull<sys::rd_kafka_event_t>);

impl Answer {
    fn wait_for(queue: &Queue, wait: Duration) -> Option<Self> {
        // SAFETY: the queue is alive.
        let event = unsafe { sys::rd_kafka_queue_poll(queue.as_ptr(), wait.as_millis() as i32) };
        NonNull::new(event).map(Self)
    }

    fn read(&self) -> Result<Description, RDKafkaErrorCode> {
        let description = self.description()?;
        // SAFETY: the description lives as long as the event. Its error may be null, which has the code of no error.
        let code = unsafe { sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(description)) };
        check(code)?;
        // SAFETY: the description owns its id, and the id its text, which ends in a zero and is copied out below.
        let id = unsafe {
            CStr::from_ptr(sys::rd_kafka_Uuid_base64str(sys::rd_kafka_TopicDescription_topic_id(description)))
        };
        let mut count = 0;
        // SAFETY: the description is alive, and owns the array, which is null or has `count` elements.
        let operations = unsafe {
            let first = sys::rd_kafka_TopicDescription_authorized_operations(description, &raw mut count);
            (!first.is_null()).then(|| std::slice::from_raw_parts(first, count))
        };
        let permissions = operations.map(|operations| operations.iter().filter_map(permission_of).collect());
        Ok(Description { id: id.to_string_lossy().into_owned(), permissions })
    }

    fn description(&self) -> Result<*const sys::rd_kafka_TopicDescription_t, RDKafkaErrorCode> {
        // SAFETY: the event is alive. One of another type gives null.
        let result = unsafe { sys::rd_kafka_event_DescribeTopics_result(self.0.as_ptr()) };
        // SAFETY: the event is alive.
        let code = unsafe { sys::rd_kafka_event_error(self.0.as_ptr()) };
        check(code)?;
        if result.is_null() {
            return Err(code.into());
        }
        let mut count = 0;
        // SAFETY: the result is not null, and lives as long as the event.
        let descriptions = unsafe { sys::rd_kafka_DescribeTopics_result_topics(result, &raw mut count) };
        if count != 1 {
            return Err(RDKafkaErrorCode::UnknownTopicOrPartition);
        }
        // SAFETY: the array has one element.
        Ok(unsafe { *descriptions })
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        // SAFETY: this event is owned, and is not used again.
        unsafe { sys::rd_kafka_event_destroy(self.0.as_ptr()) }
    }
}
