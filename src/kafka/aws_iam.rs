//! Signing in to Amazon MSK with IAM: SASL/OAUTHBEARER, whose token is a signed URL.
//!
//! librdkafka asks for tokens through a queue that most clients here never poll. So one thread gives every client a
//! new token now and then, which it uses whenever it next signs in.

use std::ffi::CString;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant, SystemTime};

use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use object_store::aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider};
use parking_lot::Mutex;

use super::raw::{self, Handle};
use crate::clock::Clock;
use crate::error::{Result, invalid, unavailable};

/// The most that MSK accepts.
const LIFETIME: Duration = Duration::from_mins(15);
/// Signing costs next to nothing, and credentials may be replaced at any time.
const RENEWAL: Duration = Duration::from_secs(10);
const CREDENTIALS_TIME: Duration = Duration::from_secs(10);

struct Token {
    text: CString,
    made: Instant,
    expires: SystemTime,
}

struct Signer {
    region: String,
    /// From the same places as those of `cluster.checkpoints`.
    credentials: AwsCredentialProvider,
    runtime: tokio::runtime::Runtime,
    token: Option<Arc<Token>>,
    clients: Vec<Weak<dyn Handle>>,
}

static SIGNER: Mutex<Option<Signer>> = Mutex::new(None);

/// Gives `client` a token now, and new ones for as long as it lives.
pub(super) fn sign_in(client: Arc<dyn Handle>, region: &str) -> Result<()> {
    static RENEWING: Once = Once::new();
    let mut signer = SIGNER.lock();
    let signer = match &mut *signer {
        Some(signer) => signer,
        none => none.insert(Signer::new(region)?),
    };
    let token = signer.token()?;
    raw::set_token(&*client, &token.text, token.expires)?;
    signer.clients.push(Arc::downgrade(&client));
    RENEWING.call_once(|| drop(std::thread::spawn(keep_renewing)));
    Ok(())
}

fn keep_renewing() {
    loop {
        std::thread::sleep(RENEWAL);
        let mut signer = SIGNER.lock();
        let Some(signer) = signer.as_mut() else { continue };
        signer.clients.retain(|client| client.strong_count() > 0);
        let renewed = signer.token().and_then(|token| {
            let mut clients = signer.clients.iter().filter_map(Weak::upgrade);
            clients.try_for_each(|client| raw::set_token(&*client, &token.text, token.expires))
        });
        if let Err(error) = renewed {
            tracing::warn!(%error, "the token for Amazon MSK could not be renewed");
        }
    }
}

impl Signer {
    fn new(region: &str) -> Result<Self> {
        // The library offers its search for credentials only as part of a bucket's client.
        let bucket = AmazonS3Builder::from_env().with_region(region).with_bucket_name("unused").build();
        Ok(Self {
            region: region.into(),
            credentials: bucket.map_err(|why| invalid(why).about("kafka.aws_region"))?.credentials().clone(),
            runtime: tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?,
            token: None,
            clients: Vec::new(),
        })
    }

    fn token(&mut self) -> Result<Arc<Token>> {
        if let Some(token) = self.token.as_ref().filter(|token| token.made.elapsed() < RENEWAL) {
            return Ok(token.clone());
        }
        let (found, answer) = crossbeam_channel::bounded(1);
        let credentials = self.credentials.clone();
        let search = self.runtime.spawn(async move { found.send(credentials.get_credential().await) });
        let credential =
            answer.recv_timeout(CREDENTIALS_TIME).map_err(unavailable).and_then(|found| found.map_err(unavailable));
        search.abort();
        let advice = "kafka.aws_region: no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give \
                      the machine a role";
        let now = SystemTime::UNIX_EPOCH + Duration::from_millis(Clock::system().millis() as u64);
        let text = signed_token(&*credential.map_err(|error| error.about(advice))?, &self.region, now)?;
        let token = Token { text: CString::new(text).map_err(invalid)?, made: Instant::now(), expires: now + LIFETIME };
        Ok(self.token.insert(token.into()).clone())
    }
}

fn signed_token(credential: &AwsCredential, region: &str, now: SystemTime) -> Result<String> {
    let AwsCredential { key_id, secret_key, token } = credential;
    let identity = aws_credential_types::Credentials::new(key_id, secret_key, token.clone(), None, "tallyfold").into();
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(LIFETIME);
    let signing = aws_sigv4::sign::v4::SigningParams::builder().identity(&identity).region(region);
    let signing = signing.name("kafka-cluster").time(now).settings(settings).build().map_err(invalid)?;

    let plain = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let request = SignableRequest::new("GET", &plain, std::iter::empty(), SignableBody::Bytes(&[])).map_err(invalid)?;
    let signed = sign(request, &signing.into()).map_err(invalid)?;
    let mut url = url::Url::parse(&plain).map_err(invalid)?;
    let agent = concat!("tallyfold/", env!("CARGO_PKG_VERSION"));
    url.query_pairs_mut().extend_pairs(signed.output().params()).append_pair("User-Agent", agent);
    Ok(BASE64_URL_SAFE_NO_PAD.encode(url.as_str()))
}
