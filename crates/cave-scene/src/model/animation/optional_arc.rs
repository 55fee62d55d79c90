//! The functions for `#[serde(with)]` on an `Option<Arc<T>>`. Each decoded value has its own copy.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn serialize<S: Serializer, T: Serialize + ?Sized>(
    value: &Option<Arc<T>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    value.as_deref().serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>, T: ?Sized>(
    deserializer: D,
) -> Result<Option<Arc<T>>, D::Error>
where
    Box<T>: Deserialize<'de>,
{
    Ok(Option::<Box<T>>::deserialize(deserializer)?.map(Arc::from))
}
