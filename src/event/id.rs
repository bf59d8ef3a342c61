//! Ids: their one spelling, their fingerprints, and their compact form.

use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher13;
use uuid::Uuid;

use crate::shape::ShardNumber;

/// Stands for the id of a user or a guest. Keyed, so that nobody can choose ids that collide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub [u64; 2]);

impl Fingerprint {
    /// The shard that the id belongs to, as a user and as a guest.
    pub fn shard(self, shards: u32) -> u32 {
        IdKey::from(self).shard(shards)
    }
}

/// Three quarters of a fingerprint, which fit in a key of the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IdKey(pub [u32; 3]);

impl From<Fingerprint> for IdKey {
    fn from(Fingerprint([first, second]): Fingerprint) -> Self {
        Self([(first >> 32) as u32, first as u32, (second >> 32) as u32])
    }
}

impl IdKey {
    pub fn shard(self, shards: u32) -> u32 {
        // The dictionary uses the other bits.
        self.0[2] % shards
    }

    #[inline]
    pub fn is_at_home_on(self, shard: ShardNumber) -> bool {
        shard.of == 1 || self.shard(shard.of) == shard.index
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashKey(Uuid);

impl HashKey {
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }

    /// For faster hashes, which should differ from store to store too.
    pub fn seed(&self) -> u64 {
        self.fingerprint("").0[0]
    }

    #[inline(always)]
    pub fn fingerprint(&self, id: &str) -> Fingerprint {
        let hash = self.hash(id);
        Fingerprint([hash as u64, (hash >> 64) as u64])
    }

    /// A number comes back in registers. An array would come through memory, and stall the copy that follows.
    #[inline(never)]
    fn hash(&self, id: &str) -> u128 {
        let hash = SipHasher13::new_with_key(self.0.as_bytes()).hash(id.as_bytes());
        u128::from(hash.h2) << 64 | u128::from(hash.h1)
    }
}

/// The hash that sketches and page buckets use. It has no key, so every store gives the same estimates.
#[inline]
pub fn hash_text(text: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(text.as_ref())
}

/// An id as it is stored and sent between nodes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PackedId<'a> {
    Text(&'a str),
    /// Lower case, with hyphens.
    Uuid(Uuid),
    Erased(Fingerprint),
}

impl<'a> PackedId<'a> {
    pub fn pack(id: &'a str) -> Self {
        let canonical = id.len() == uuid::fmt::Hyphenated::LENGTH && !id.bytes().any(|byte| byte.is_ascii_uppercase());
        if canonical && let Ok(uuid) = Uuid::try_parse(id) { Self::Uuid(uuid) } else { Self::Text(id) }
    }

    /// Shows the id's text to `read`, unless it was erased.
    #[inline]
    pub fn with_text<T>(self, read: impl FnOnce(&str) -> T) -> Result<T, Fingerprint> {
        match self {
            Self::Text(text) => Ok(read(text)),
            Self::Uuid(uuid) => Ok(read(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()))),
            Self::Erased(fingerprint) => Err(fingerprint),
        }
    }

    pub fn fingerprint(self, key: &HashKey) -> Fingerprint {
        self.with_text(|id| key.fingerprint(id)).unwrap_or_else(|kept| kept)
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// An id that somebody asks about, as an event with it would have been read: `17.0` is `17`.
pub fn canonical_id(id: &str) -> &str {
    without_float_marks(id, false).unwrap_or(id)
}

/// Undoes what passing through a floating-point column does to an integer. `None` when digits were lost.
#[inline(always)]
pub(super) fn without_float_marks(id: &str, is_json_number: bool) -> Option<&str> {
    if is_json_number || may_have_float_marks(id) { integer_of(id, is_json_number) } else { Some(id) }
}

#[inline(always)]
pub(super) fn may_have_float_marks(id: &str) -> bool {
    // No program prints a float longer than this, and UUIDs are spared the search.
    id.len() <= 26 && matches!(id.as_bytes().first(), Some(b'-' | b'0'..=b'9'))
}

fn integer_of(id: &str, is_json_number: bool) -> Option<&str> {
    let unsigned = id.strip_prefix('-').unwrap_or(id);
    let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 || !matches!(unsigned.as_bytes().get(digits), Some(b'.' | b',' | b'e' | b'E')) {
        return Some(id);
    }
    let rest = &unsigned[digits..];
    if let Some((fraction, exponent)) = rest.split_once(['e', 'E']) {
        // As text, `12e34` is more likely hexadecimal.
        let has_fraction = fraction.strip_prefix(['.', ',']).is_some_and(is_digits);
        let signed = exponent.strip_prefix('+');
        let is_scientific = digits == 1
            && is_digits(signed.unwrap_or(exponent))
            && (has_fraction || (fraction.is_empty() && signed.is_some()));
        return (!is_json_number && !is_scientific).then_some(id);
    }
    if rest.strip_prefix('.').is_some_and(|zeros| !zeros.is_empty() && zeros.bytes().all(|byte| byte == b'0')) {
        let is_exact = unsigned[..digits].parse::<u64>().is_ok_and(|number| number < 1 << f64::MANTISSA_DIGITS);
        return is_exact.then(|| &id[..id.len() - rest.len()]);
    }
    Some(id)
}

/// The one spelling of an address. Text that is no address, such as a hashed one, stays as it is.
#[inline]
pub(super) fn canonical_ip<'a>(ip: &'a str, scratch: &'a mut String) -> &'a str {
    // Without branches: where the dots fall cannot be predicted.
    let mut after_dot = true;
    let mut after_leading_zero = false;
    let mut is_plain = true;
    for byte in ip.bytes() {
        let is_dot = byte == b'.';
        is_plain &= is_dot | (byte.is_ascii_digit() & !after_leading_zero);
        after_leading_zero = after_dot & (byte == b'0');
        after_dot = is_dot;
    }
    if is_plain { ip } else { respelled(ip, scratch) }
}

fn respelled<'a>(ip: &'a str, scratch: &'a mut String) -> &'a str {
    // Proxies append their own addresses after the client's.
    let client = ip.split(',').next().unwrap_or(ip).trim();
    let Some(address) = parse_address(client) else { return ip };
    scratch.clear();
    write!(scratch, "{}", address.to_canonical()).expect("a string takes any text");
    scratch
}

/// With or without brackets, a port, or zeros that pad its octets.
fn parse_address(text: &str) -> Option<IpAddr> {
    if let Ok(address) = text.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Some(address);
    }
    if let Ok(socket) = text.parse::<SocketAddr>() {
        return Some(socket.ip());
    }
    let mut parts = text.split('.');
    let mut octets = [0_u8; 4];
    for octet in &mut octets {
        *octet = parts.next()?.parse().ok()?;
    }
    if parts.next().is_some() {
        return None;
    }
    Some(IpAddr::from(octets))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_marks_are_removed_or_refused() {
        for (id, expected) in [
            ("17.0", Some("17")),
            ("-17.00", Some("-17")),
            ("017", Some("017")),
            ("17.5", Some("17.5")),
            ("1e5", Some("1e5")),
            ("12e34", Some("12e34")),
            ("1.23457E+17", None),
            ("1,23457E+17", None),
            ("1E+17", None),
            ("123456789012345680.0", None),
            ("340282366920938463463374607431768211456", Some("340282366920938463463374607431768211456")),
        ] {
            assert_eq!(without_float_marks(id, false), expected, "{id}");
        }
        assert_eq!(without_float_marks("1e5", true), None);
    }

    #[test]
    fn an_address_has_one_spelling() {
        for ip in ["192.0.2.7", "192.000.002.007", "::ffff:192.0.2.7", "192.0.2.7:443", "192.0.2.7, 192.0.2.1"] {
            assert_eq!(canonical_ip(ip, &mut String::new()), "192.0.2.7");
        }
        for ip in ["2001:DB8:0:0:0:0:0:1", "[2001:db8::1]", "[2001:0db8::0001]:80"] {
            assert_eq!(canonical_ip(ip, &mut String::new()), "2001:db8::1");
        }
    }

    #[test]
    fn packing_keeps_the_text() {
        for id in ["u-17", "67e55044-10b1-426f-9247-bb680e5fe0c8", "67E55044-10B1-426F-9247-BB680E5FE0C8"] {
            assert_eq!(PackedId::pack(id).with_text(str::to_owned).as_deref(), Ok(id));
        }
    }
}
