//! A decimal as Kafka Connect sends it, in Avro and in Protobuf: a big-endian two's complement, and a scale.

use serde_json::Value as Json;

/// As text, which loses no digit. One of over 38 digits becomes text that is no number.
pub(super) fn decimal_text(unscaled: &[u8], scale: i64) -> Json {
    let sign_byte = if unscaled.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 };
    let mut bytes = [sign_byte; 16];
    let (padding, significant) = unscaled.split_at(unscaled.len().saturating_sub(16));
    let keeps_sign = padding.is_empty() || (significant[0] ^ sign_byte) < 0x80;
    if padding.iter().any(|&byte| byte != sign_byte) || !keeps_sign || scale.abs() > 100 {
        return "(too many digits)".into();
    }
    bytes[16 - significant.len()..].copy_from_slice(significant);
    let number = i128::from_be_bytes(bytes);
    let places = scale.unsigned_abs() as usize;
    if scale <= 0 {
        return format!("{number}{}", "0".repeat(places)).into();
    }
    let digits = format!("{:0width$}", number.unsigned_abs(), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    format!("{}{whole}.{fraction}", if number < 0 { "-" } else { "" }).into()
}

/// Widened as a number, 19.99 would gain digits.
pub(super) fn float_as_written(number: f32) -> Json {
    serde_json::json!(number.to_string().parse::<f64>().ok())
}

#[test]
fn every_digit_and_the_sign_are_kept() {
    for (bytes, scale, text) in
        [(&[0x07, 0xcf][..], 2, "19.99"), (&[0xfb], 2, "-0.05"), (&[17], 0, "17"), (&[5], -2, "500")]
    {
        assert_eq!(decimal_text(bytes, scale), text);
    }
}
