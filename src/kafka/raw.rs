//! The parts of librdkafka that its Rust binding leaves out: taking messages in batches, leader epochs and tokens.

use std::ffi::{CStr, CString};
use std::ptr::NonNull;
use std::time::{Duration, SystemTime};

use rdkafka::admin::AdminClient;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext, ThreadedProducer};

use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::error::{Result, invalid};

/// Any kind of client.
pub trait Handle: Send + Sync + 'static {
    /// It is valid for as long as `self`.
    fn handle(&self) -> *mut sys::rd_kafka_t;
}

impl<C: ConsumerContext + 'static> Handle for BaseConsumer<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ProducerContext + 'static> Handle for BaseProducer<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ProducerContext + 'static> Handle for ThreadedProducer<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.client().native_ptr()
    }
}

impl<C: ClientContext + 'static> Handle for AdminClient<C> {
    fn handle(&self) -> *mut sys::rd_kafka_t {
        self.inner().native_ptr()
    }
}

/// Sets the token with which a client signs in by SASL/OAUTHBEARER from now on.
pub fn set_token(client: &dyn Handle, token: &CStr, expires: SystemTime) -> Result<()> {
    let expires = expires.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let mut why = [0_u8; 256];
    // SAFETY: the client is borrowed, the texts are copied, there are no extensions, and `why` has its stated length.
    let code = unsafe {
        sys::rd_kafka_oauthbearer_set_token(
            client.handle(),
            token.as_ptr(),
            expires,
            c"tallyfold".as_ptr(),
            std::ptr::null_mut(),
            0,
            why.as_mut_ptr().cast(),
            why.len(),
        )
    };
    if code != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
        let why = CStr::from_bytes_until_nul(&why).unwrap_or_default().to_string_lossy();
        return Err(invalid(format!("kafka.aws_region: {why}")));
    }
    Ok(())
}

/// A queue of librdkafka's, which must not outlive its client.
pub struct Queue<'c>(NonNull<sys::rd_kafka_queue_t>, std::marker::PhantomData<&'c ()>);

// SAFETY: librdkafka's queues are thread-safe.
unsafe impl Send for Queue<'_> {}
// SAFETY: as for `Send`.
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

    pub fn as_ptr(&self) -> *mut sys::rd_kafka_queue_t {
        self.0.as_ptr()
    }

    pub fn is_empty(&self) -> bool {
        // SAFETY: the queue is alive.
        unsafe { sys::rd_kafka_queue_length(self.0.as_ptr()) == 0 }
    }

    /// Sends a partition's messages here, and not to the consumer's own `poll`. Call it before `assign`.
    pub fn take_over<C: ConsumerContext>(
        &self,
        consumer: &'c BaseConsumer<C>,
        topic: &str,
        partition: i32,
    ) -> Result<()> {
        let topic = CString::new(topic).map_err(invalid)?;
        let client = consumer.client().native_ptr();
        // SAFETY: the client is alive for 'c, and the name for the call.
        let own = Self::wrap(unsafe { sys::rd_kafka_queue_get_partition(client, topic.as_ptr(), partition) });
        // SAFETY: both queues are alive. The forwarding outlasts the handle `own`, which is dropped.
        unsafe { sys::rd_kafka_queue_forward(own.as_ptr(), self.as_ptr()) };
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

    pub(super) fn error(&self) -> Option<RDKafkaErrorCode> {
        let code = self.fields().err;
        if code == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR { None } else { Some(code.into()) }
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
        let Some(bytes) = NonNull::new(fields.payload) else { return &[] };
        // SAFETY: a payload that is not null has `len` bytes, which live as long as the message.
        unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), fields.len) }
    }

    /// The value of the last header of this name.
    pub fn header(&self, name: &CStr) -> Option<&[u8]> {
        let mut headers = std::ptr::null_mut();
        let mut value = std::ptr::null();
        let mut length = 0;
        // SAFETY: the message is alive and used by one thread. It owns its headers, which are only read once found.
        let is_found = unsafe {
            sys::rd_kafka_message_headers(self.0.as_ptr(), &raw mut headers)
                == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
                && sys::rd_kafka_header_get_last(headers, name.as_ptr(), &raw mut value, &raw mut length)
                    == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
        };
        // SAFETY: a value that is not null has `length` bytes, which live as long as the message.
        (is_found && !value.is_null()).then(|| unsafe { std::slice::from_raw_parts(value.cast(), length) })
    }

    pub fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the timestamp's type may be left out.
        let time = unsafe { sys::rd_kafka_message_timestamp(self.0.as_ptr(), std::ptr::null_mut()) };
        (time >= 0).then_some(time)
    }

    pub(super) fn leader_epoch(&self) -> i32 {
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
