//! The help of the parameters that several questions take.

pub const PERIOD: &str = "hour, day (default), week, month or year";
pub const EVENT: &str = "Only this event; default: any";
pub const WHERE: &str = "dimension:value on the event; values of one dimension are alternatives";
pub const BY: &str = "A dimension, `event`, or trait:NAME: gives a row for each window and value";
pub const BY_DIMENSION: &str = "A dimension, or `event`: gives a row for each window and value";
pub const WHO: &str = "users, as they were sent, or people, with their guests; default: the setting `who`";
pub const SEGMENT: &str = "Only the users of this segment";
pub const CURRENCY: &str = "Needed where there are several; (none) for payments without one";
pub const OF: &str = "visitor (default), ip, device, or user, which is exact";
pub const LIMIT: &str = "How many rows; default 10, at most 1000";
pub const TIMEZONE: &str =
    "A zone like Asia/Tokyo or an offset like +09:00: says which day is today; default: the store's";
pub const ID: &str = "The user's id";
