//! The fingerprints of the users who were erased.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Context, Name, NoParameters, Question, Reader, Spec};
use crate::error::{Result, invalid};
use crate::event::{Fingerprint, HashKey};

pub struct Erasures;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ErasureRow {
    /// It tells nothing of the id, and only this store, its backups and its rebuilds can use it.
    pub fingerprint: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ErasuresAnswer {
    pub rows: Vec<ErasureRow>,
}

fn prefix_of(key: &HashKey) -> String {
    format!("{:08x}-", key.fingerprint("erasures").0[0] as u32)
}

/// Of a row's `fingerprint`.
pub fn read_fingerprint(text: &str, key: &HashKey) -> Result<Fingerprint> {
    let number = text
        .split_once('-')
        .and_then(|(_, digits)| u128::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 32));
    let number = number.ok_or_else(|| invalid("it is not a line of `tallyfold erasures`"))?;
    if !text.starts_with(&prefix_of(key)) {
        return Err(invalid("it is an erasure of another store, whose fingerprints mean nothing here"));
    }
    Ok(Fingerprint([(number >> 64) as u64, number as u64]))
}

impl Question for Erasures {
    const SPEC: Spec = Spec::new("erasures", "The fingerprints of the users who were erased").about_people("erasures");
    type Request = NoParameters;
    type Partial = BTreeSet<[u64; 2]>;
    type Answer = ErasuresAnswer;

    fn plan(_: &NoParameters, _: &Context) -> Result<Self> {
        Ok(Self)
    }

    fn names(&self) -> Vec<Name> {
        Vec::new()
    }

    fn partial(&self, reader: &Reader) -> Result<Self::Partial> {
        Ok(reader.snapshot.erased_fingerprints()?.into_iter().map(|user| user.0).collect())
    }

    fn finish(self, erased: Self::Partial, context: &Context) -> Result<ErasuresAnswer> {
        let prefix = prefix_of(&context.schema.hash_key);
        let row = |[high, low]: [u64; 2]| ErasureRow { fingerprint: format!("{prefix}{high:016x}{low:016x}") };
        Ok(ErasuresAnswer { rows: erased.into_iter().map(row).collect() })
    }
}
