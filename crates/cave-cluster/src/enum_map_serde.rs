//! Serialises an [`EnumMap`] as the array of its values, for use with `#[serde(with)]`. Unlike the
//! map's own implementation, this does not require the key type to be serialisable.

use enum_map::{Enum, EnumMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<K, V, S>(map: &EnumMap<K, V>, serializer: S) -> Result<S::Ok, S::Error>
where
    K: Enum<Array<V>: Serialize>,
    S: Serializer,
{
    map.as_array().serialize(serializer)
}

pub fn deserialize<'de, K, V, D>(deserializer: D) -> Result<EnumMap<K, V>, D::Error>
where
    K: Enum<Array<V>: Deserialize<'de>>,
    D: Deserializer<'de>,
{
    Deserialize::deserialize(deserializer).map(EnumMap::from_array)
}
