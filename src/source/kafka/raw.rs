//! The parts of librdkafka that its Rust binding leaves out: taking messages in batches, leader epochs, topic ids.

use std::ffi::{CStr, CString};
use std::ptr::NonNull;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{Offset, TopicPartitionList};

use crate::error::{Result, invalid, unavailable};

/// A queue of librdkafka's, which must not outlive its client.
pub struct Queue<'c>(NonNull<sys::rd_kafka_queue_t>, std::marker::PhantomData<&'c ()>);

// SAFETY: librdkafka's queues are thread-safe.
unsafe impl Send for Queue<'_> {}
unsafe impl Sync for Queue<'_> {}

impl<'c> Queue<'c> {
    fn wrap(queue: *mut sys::rd_kafka_queue_t) -> Self {
        Self(NonNull::new(queue).expect("a consumer has queues"), std::marker::PhantomData)
    }

    pub fn new<C: ConsumerContext>(consumer: &'c BaseConsumer<C>) -> Self {
        // SAFETY: the client is alive for 'c.
        Self::wrap(unsafe { sys::rd_kafka_queue_new(consumer.client().native_ptr()) })
    }

    /// What the consumer's own `poll` serves.
    pub fn of_events<C: ConsumerContext>(consumer: &'c BaseConsumer<C>) -> Self {
        // SAFETY: the client is alive for 'c.
        Self::wrap(unsafe { sys::rd_kafka_queue_get_consumer(consumer.client().native_ptr()) })
    }

    pub fn is_empty(&self) -> bool {
        // SAFETY: the queue is alive.
        unsafe { sys::rd_kafka_queue_length(self.0.as_ptr()) == 0 }
    }

    /// Sends a partition's messages here, and not to the consumer's own `poll`. Call it before `assign`.
    pub fn collect<C: ConsumerContext>(
        &self,
        consumer: &'c BaseConsumer<C>,
        topic: &str,
        partition: i32,
    ) -> Result<()> {
        let topic = CString::new(topic).map_err(invalid)?;
        // SAFETY: every pointer is alive for the calls. The forwarding outlasts the handle, which is dropped.
        unsafe {
            let own = Self::wrap(sys::rd_kafka_queue_get_partition(
                consumer.client().native_ptr(),
                topic.as_ptr(),
                partition,
            ));
            sys::rd_kafka_queue_forward(own.0.as_ptr(), self.0.as_ptr());
        }
        Ok(())
    }

    /// Waits until there are `most` messages, or `wait` has passed.
    pub fn take(&self, most: usize, wait: Duration) -> Vec<Message<'c>> {
        let mut messages: Vec<Message> = Vec::with_capacity(most);
        // SAFETY: `Message` is a transparent pointer, and librdkafka writes as many non-null ones as it returns.
        unsafe {
            let taken = sys::rd_kafka_consume_batch_queue(
                self.0.as_ptr(),
                wait.as_millis() as i32,
                messages.as_mut_ptr().cast(),
                most,
            );
            messages.set_len(taken.max(0) as usize);
        }
        messages
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: this handle is owned, and is not used again.
        unsafe { sys::rd_kafka_queue_destroy(self.0.as_ptr()) }
    }
}

/// A record, or news of a partition.
#[repr(transparent)]
pub struct Message<'c>(NonNull<sys::rd_kafka_message_t>, std::marker::PhantomData<&'c ()>);

// SAFETY: a message may be read and destroyed on any thread.
unsafe impl Send for Message<'_> {}

impl Message<'_> {
    fn fields(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: the message is alive, and unchanged, until it is dropped.
        unsafe { self.0.as_ref() }
    }

    pub fn error(&self) -> Option<RDKafkaErrorCode> {
        Some(self.fields().err).filter(|&code| code != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR).map(Into::into)
    }

    pub fn partition(&self) -> i32 {
        self.fields().partition
    }

    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    /// Empty for a tombstone; the description of an error.
    pub fn payload(&self) -> &[u8] {
        let fields = self.fields();
        // SAFETY: a payload that is not null has `len` bytes, which live as long as the message.
        NonNull::new(fields.payload)
            .map_or(&[], |bytes| unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), fields.len) })
    }

    pub fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the timestamp's type may be left out.
        Some(unsafe { sys::rd_kafka_message_timestamp(self.0.as_ptr(), std::ptr::null_mut()) })
            .filter(|&time| time >= 0)
    }

    pub fn leader_epoch(&self) -> i32 {
        // SAFETY: the message is alive.
        unsafe { sys::rd_kafka_message_leader_epoch(self.0.as_ptr()) }
    }
}

impl Drop for Message<'_> {
    fn drop(&mut self) {
        // SAFETY: this message is owned, and is not used again.
        unsafe { sys::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

/// Adds a place to start from. With its leader epoch, the broker can tell that the log was truncated before it.
pub fn add_start(list: &mut TopicPartitionList, topic: &str, partition: i32, offset: i64, epoch: i32) -> Result<()> {
    list.add_partition_offset(topic, partition, Offset::Offset(offset))?;
    // SAFETY: the list is borrowed mutably, and its last element was just added.
    unsafe { sys::rd_kafka_topic_partition_set_leader_epoch((*list.ptr()).elems.add(list.count() - 1), epoch) };
    Ok(())
}

/// A topic's id, which changes when it is created again. `None` when the topic does not exist.
pub fn topic_id<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &str,
    broker: i32,
    wait: Duration,
) -> Result<Option<String>> {
    let name = CString::new(topic).map_err(invalid)?;
    let (queue, client) = (Queue::new(consumer), consumer.client().native_ptr());
    // SAFETY: the request copies its arguments, which are then destroyed. What is read of the event is copied out
    // before the event is destroyed, and the result has one description for the one name.
    unsafe {
        let topics = sys::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
        let options =
            sys::rd_kafka_AdminOptions_new(client, sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        sys::rd_kafka_AdminOptions_set_request_timeout(options, wait.as_millis() as i32, [0; 1].as_mut_ptr(), 1);
        // By default the request waits for a controller, which not every broker names.
        sys::rd_kafka_AdminOptions_set_broker(options, broker, [0; 1].as_mut_ptr(), 1);
        sys::rd_kafka_DescribeTopics(client, topics, options, queue.0.as_ptr());
        sys::rd_kafka_AdminOptions_destroy(options);
        sys::rd_kafka_TopicCollection_destroy(topics);

        let event = sys::rd_kafka_queue_poll(queue.0.as_ptr(), 2 * wait.as_millis() as i32);
        let read = || {
            let (mut count, result) = (0, sys::rd_kafka_event_DescribeTopics_result(event));
            if sys::rd_kafka_event_error(event) != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR || result.is_null() {
                return Err(RDKafkaErrorCode::from(sys::rd_kafka_event_error(event)));
            }
            let descriptions = sys::rd_kafka_DescribeTopics_result_topics(result, &raw mut count);
            let description =
                if count == 1 { *descriptions } else { return Err(RDKafkaErrorCode::UnknownTopicOrPartition) };
            match sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(description)) {
                RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => {}
                code => return Err(code.into()),
            }
            let id = CStr::from_ptr(sys::rd_kafka_Uuid_base64str(sys::rd_kafka_TopicDescription_topic_id(description)));
            Ok(id.to_string_lossy().into_owned())
        };
        let described = if event.is_null() { Err(RDKafkaErrorCode::OperationTimedOut) } else { read() };
        if !event.is_null() {
            sys::rd_kafka_event_destroy(event);
        }
        match described {
            Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(None),
            other => other.map(Some).map_err(|code| unavailable(format!("Kafka does not answer: {code}"))),
        }
    }
}
