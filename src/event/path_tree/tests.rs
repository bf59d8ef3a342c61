//! Compares the reader with `serde_json`, on generated objects that are whole or broken.

use std::fmt;

use fastrand::Rng;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::PathTree;
use crate::event::fields::{Fields, Slots, ValueType};

const LONG_KEY: &str = "a_key_that_is_longer_than_sixteen_bytes";
/// By slot.
const PATHS: [&str; 8] = ["a", "b", "a.b", "a.b.c", "b.a", "é😀", "q\"\\/\n", LONG_KEY];
const KEYS: [&str; 13] =
    ["a", "a", "b", "b", "c", "a.b", "b.c", "a.b.c", "", "é😀", "q\"\\/\n", LONG_KEY, "a_key_that_is_longer_too"];
const TEXTS: [&str; 7] = ["", "x", "zoë 😀", "\"a\":1}", "back\\slash/", "\t\r\n\u{8}\u{c}\0", "{no object"];
const LITERALS: [&str; 12] =
    ["null", "true", "false", "0", "-0", "17", "-17", "1.50", "2e3", "-2.5E-3", "1e+2", "123456789012345678901234"];
const STRAY: [char; 16] = ['{', '}', '[', ']', '"', '\\', ',', ':', '.', '-', 'e', 'u', '0', ' ', '\n', '\0'];

/// Unlike `serde_json::Value`, it keeps every member of an object whose keys repeat.
#[derive(Clone, Debug, PartialEq)]
enum Json {
    Null,
    Boolean(bool),
    Number(f64),
    Text(String),
    Array(Vec<Json>),
    Nested,
    Object(Vec<(String, Json)>),
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Boolean(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(Json::Number(value as f64))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(Json::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        Ok(Json::Number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json, E> {
        Ok(Json::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = items.next_element()? {
            elements.push(element);
        }
        Ok(Json::Array(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = map.next_entry::<String, Json>()? {
            members.push(member);
        }
        Ok(Json::Object(members))
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

/// What was read of the object that starts a text.
#[derive(Debug, PartialEq)]
struct Reading {
    length: usize,
    /// By slot. Null stands for absent.
    values: Vec<Json>,
}

/// The value that starts `text`, and its length.
fn parse_start(text: &str) -> serde_json::Result<(Json, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Json>();
    let value = values.next().expect("the text starts with a brace")?;
    Ok((value, values.byte_offset()))
}

/// A list of one value is that value, and an empty one is none.
fn unlisted(json: &Json) -> &Json {
    match json {
        Json::Array(elements) if elements.is_empty() => &Json::Null,
        Json::Array(elements) if elements.len() == 1 && !matches!(elements[0], Json::Array(_)) => &elements[0],
        _ => json,
    }
}

/// The last value at `path` that is neither null nor empty text wins.
fn look_up(json: &Json, path: &str, found: &mut Json) -> serde_json::Result<()> {
    let members = match unlisted(json) {
        Json::Object(members) => members,
        Json::Text(text) if text.starts_with('{') => return look_up(&parse_start(text)?.0, path, found),
        _ => return Ok(()),
    };
    for (key, value) in members {
        if key == path {
            match unlisted(value) {
                Json::Null => {}
                Json::Text(text) if text.is_empty() => {}
                Json::Object(_) | Json::Array(_) => *found = Json::Nested,
                value => *found = value.clone(),
            }
        } else if let Some((first, rest)) = path.split_once('.')
            && key == first
        {
            look_up(value, rest, found)?;
        }
    }
    Ok(())
}

fn read_with_serde(text: &str) -> serde_json::Result<Reading> {
    let (object, length) = parse_start(text)?;
    let mut values = vec![Json::Null; PATHS.len()];
    for (path, found) in PATHS.into_iter().zip(&mut values) {
        look_up(&object, path, found)?;
    }
    Ok(Reading { length, values })
}

fn read_with_tree<'a>(tree: &mut PathTree, fields: &mut Fields<'a>, text: &'a str) -> Option<Reading> {
    fields.begin(text.as_bytes());
    let length = tree.read(text.as_bytes(), fields).ok()?;
    let mut values = Vec::new();
    for slot in 0..PATHS.len() {
        values.push(match fields.first(&Slots::from_iter([slot])) {
            None => Json::Null,
            Some(value) => match value.value_type {
                ValueType::Text => Json::Text(value.text.into()),
                ValueType::Number => Json::Number(serde_json::from_str(value.text).unwrap_or(f64::NAN)),
                ValueType::Boolean => Json::Boolean(value.text.parse().unwrap()),
                ValueType::Nested | ValueType::Instant => Json::Nested,
            },
        });
    }
    Some(Reading { length, values })
}

struct Generator {
    random: Rng,
    /// Without them, keys repeat to the byte, as they do in real records.
    has_odd_spellings: bool,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn is_odd(&mut self) -> bool {
        self.has_odd_spellings && self.random.u8(..6) == 0
    }

    fn space(&mut self) -> &'static str {
        if self.is_odd() { self.pick(&[" ", "\t", "\r\n", "\n                 "]) } else { "" }
    }

    fn quote(&mut self, text: &str) -> String {
        let mut quoted = String::from('"');
        for letter in text.chars() {
            if self.is_odd() {
                for unit in letter.encode_utf16(&mut [0; 2]) {
                    quoted += &format!("\\u{unit:04x}");
                }
            } else if letter == '/' && self.random.bool() {
                quoted += "\\/";
            } else {
                let usual = serde_json::to_string(&letter).unwrap();
                quoted += &usual[1..usual.len() - 1];
            }
        }
        quoted + "\""
    }

    fn value(&mut self, depth: u8) -> String {
        let kinds = if depth == 0 { 4_u8 } else { 8 };
        let value = match self.random.u8(..kinds) {
            0 | 1 => self.pick(&LITERALS).to_owned(),
            2 | 3 => {
                let text = self.pick(&TEXTS);
                self.quote(text)
            }
            4 => {
                let items: Vec<String> = (0..self.random.u8(..3)).map(|_| self.value(depth - 1)).collect();
                format!("[{}{}]", self.space(), items.join(","))
            }
            5 => {
                let encoded = self.object(depth - 1);
                self.quote(&encoded)
            }
            _ => self.object(depth - 1),
        };
        format!("{}{value}{}", self.space(), self.space())
    }

    fn object(&mut self, depth: u8) -> String {
        let mut members = Vec::new();
        for _ in 0..self.random.u8(..6) {
            let key = self.pick(&KEYS);
            members.push(format!("{}{}{}:{}", self.space(), self.quote(key), self.space(), self.value(depth)));
        }
        format!("{{{}{}}}", members.join(","), self.space())
    }

    /// It starts with a brace, as the reader is given nothing else.
    fn document(&mut self) -> String {
        let mut letters: Vec<char> = self.object(3).chars().collect();
        let at = self.random.usize(1..letters.len());
        match self.random.u8(..10) {
            0 => letters.truncate(at),
            1 => letters.insert(at, self.pick(&STRAY)),
            2 => letters[at] = self.pick(&STRAY),
            3 => {
                letters.remove(at);
            }
            _ => {}
        }
        letters.extend(self.pick(&["", "\n", "\n{\"a\":\"the next record\"}"]).chars());
        letters.into_iter().collect()
    }
}

#[test]
fn the_reader_finds_what_serde_json_finds() {
    let mut broken = 0;
    let mut filled = [0_usize; PATHS.len()];
    for seed in 0..200_u64 {
        let mut generator = Generator { random: Rng::with_seed(seed), has_odd_spellings: seed.is_multiple_of(2) };
        let documents: Vec<String> = (0..100).map(|_| generator.document()).collect();
        // One tree and one set of slots read them all, so whatever a record leaves behind in them shows.
        let mut tree = PathTree::default();
        for (slot, path) in PATHS.into_iter().enumerate() {
            tree.insert(path, slot);
        }
        let mut fields = Fields::new();
        for text in &documents {
            let actual = read_with_tree(&mut tree, &mut fields, text);
            let expected = match read_with_serde(text) {
                // The reader keeps a number as text, however large it is.
                Err(error) if error.to_string().starts_with("number out of range") => continue,
                expected => expected.ok(),
            };
            assert_eq!(actual, expected, "seed {seed}: {text:?}");
            let Some(reading) = expected else {
                broken += 1;
                continue;
            };
            for (count, value) in filled.iter_mut().zip(&reading.values) {
                *count += usize::from(*value != Json::Null);
            }
        }
    }
    assert!(broken > 1000, "{broken}");
    assert!(filled.iter().all(|&count| count > 50), "{filled:?}");
}
