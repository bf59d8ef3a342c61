//! Asks for a topic's id, which changes when the topic is created again. The Rust binding has no call for it.

use std::ffi::{CStr, CString};
use std::ptr::NonNull;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;

use super::raw::Queue;
use crate::error::{Result, invalid, unavailable};

/// `None` when the topic does not exist.
pub fn topic_id<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &str,
    broker: i32,
    wait: Duration,
) -> Result<Option<String>> {
    let name = CString::new(topic).map_err(invalid)?;
    let answers = Queue::new(consumer);
    request_description(consumer, &name, broker, wait, &answers);
    let id = match Answer::wait_for(&answers, 2 * wait) {
        Some(answer) => answer.topic_id(),
        None => Err(RDKafkaErrorCode::OperationTimedOut),
    };
    match id {
        Ok(id) => Ok(Some(id)),
        Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
        Err(code) => Err(unavailable(format!("Kafka does not answer: {code}"))),
    }
}

fn request_description<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    name: &CStr,
    broker: i32,
    wait: Duration,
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
        sys::rd_kafka_DescribeTopics(client, topics, options, answers.as_ptr());
        sys::rd_kafka_AdminOptions_destroy(options);
        sys::rd_kafka_TopicCollection_destroy(topics);
    }
}

fn check(code: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    if code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR { Ok(()) } else { Err(code.into()) }
}

/// The event that answers the request. It owns all that is read from it.
struct Answer(NonNull<sys::rd_kafka_event_t>);

impl Answer {
    fn wait_for(queue: &Queue, wait: Duration) -> Option<Self> {
        // SAFETY: the queue is alive.
        let event = unsafe { sys::rd_kafka_queue_poll(queue.as_ptr(), wait.as_millis() as i32) };
        NonNull::new(event).map(Self)
    }

    fn topic_id(&self) -> Result<String, RDKafkaErrorCode> {
        let description = self.description()?;
        // SAFETY: the description lives as long as the event. Its error may be null, which has the code of no error.
        let code = unsafe { sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(description)) };
        check(code)?;
        // SAFETY: the description owns its id, and the id its text, which ends in a zero and is copied out below.
        let id = unsafe {
            CStr::from_ptr(sys::rd_kafka_Uuid_base64str(sys::rd_kafka_TopicDescription_topic_id(description)))
        };
        Ok(id.to_string_lossy().into_owned())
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
