//! Finds where objects begin and end in a stream of JSON.

use jiter::{JiterError, JiterErrorType, JsonErrorType};

use super::path_tree::parser;

const MOST_FIELD_NAMES: usize = 40;

/// Skips what may stand between objects, so that lines, arrays and pretty-printed text are all one stream.
#[inline]
pub(super) fn next_value(bytes: &[u8], mut at: usize) -> usize {
    loop {
        at += match bytes[at..] {
            [b' ' | b'\n' | b'\r' | b'\t' | b',' | b'[' | b']', ..] => 1,
            // Files that were joined keep their byte-order marks.
            [0xef, 0xbb, 0xbf, ..] => 3,
            _ => return at,
        };
    }
}

/// Where to go on after a value that does not parse: the next line or, within an array, the next object.
pub(super) fn after_broken(bytes: &[u8], start: usize) -> usize {
    let in_array = matches!(bytes[..start].trim_ascii_end().last(), Some(b'[' | b','));
    let mut depth = 0;
    let mut in_string = false;
    let mut is_escaped = false;
    for (at, &byte) in (start + 1..).zip(&bytes[start..]) {
        match byte {
            b'\n' => return at,
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' if !in_string => depth += 1,
            b'}' if !in_string && in_array && depth == 1 => return at,
            b'}' if !in_string => depth -= 1,
            _ => {}
        }
    }
    bytes.len()
}

/// The length of the leading part of `bytes` that holds only whole values, for text that is not one a line.
pub fn whole_values(bytes: &[u8]) -> usize {
    let mut end = 0;
    loop {
        let start = next_value(bytes, end);
        let mut parser = parser(&bytes[start..]);
        let after = match parser.next_skip() {
            Ok(()) => start + parser.current_index(),
            Err(error) if is_cut_short(&error) => return end,
            Err(_) => after_broken(bytes, start),
        };
        if after == bytes.len() && bytes[after - 1] != b'}' {
            return end;
        }
        end = after;
    }
}

fn is_cut_short(error: &JiterError) -> bool {
    use JsonErrorType::{EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue};
    matches!(
        error.error_type,
        JiterErrorType::JsonError(
            EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue
        )
    )
}

/// The top-level keys of the first object in `record`, for telling people what their records hold.
pub fn field_names(record: &[u8]) -> Vec<String> {
    let mut parser = parser(&record[next_value(record, 0)..]);
    let mut names = Vec::new();
    let mut key = parser.next_object();
    while let Ok(Some(name)) = key {
        names.push(super::reject::quoted(name));
        if names.len() == MOST_FIELD_NAMES || parser.next_skip().is_err() {
            break;
        }
        key = parser.next_key();
    }
    names
}
