//! The fields that mean something to Tallyfold.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Ts,
    UserId,
    Event,
    VisitorId,
    Page,
    Ip,
    DeviceId,
    SetFlag,
    ClearFlag,
    UserAgent,
    Kind,
    Active,
    Project,
    GuestId,
    AliasId,
    InsertId,
    Identified,
    Revenue,
    Currency,
    UserTimezone,
}

/// In the order of [`Role`].
pub const FIELD_NAMES: [&str; 20] = [
    "ts",
    "user_id",
    "event",
    "visitor_id",
    "page",
    "ip",
    "device_id",
    "set_flag",
    "clear_flag",
    "user_agent",
    "kind",
    "active",
    "project",
    "guest_id",
    "alias_id",
    "insert_id",
    "identified",
    "revenue",
    "currency",
    "user_timezone",
];

impl Role {
    pub const ALL: [Self; FIELD_NAMES.len()] = {
        use Role::*;
        [
            Ts,
            UserId,
            Event,
            VisitorId,
            Page,
            Ip,
            DeviceId,
            SetFlag,
            ClearFlag,
            UserAgent,
            Kind,
            Active,
            Project,
            GuestId,
            AliasId,
            InsertId,
            Identified,
            Revenue,
            Currency,
            UserTimezone,
        ]
    };

    /// These were free names in 0.1.0, so mapping one to nothing leaves a dimension of its name.
    pub fn may_be_a_dimension(self) -> bool {
        matches!(
            self,
            Self::GuestId | Self::AliasId | Self::InsertId | Self::Revenue | Self::Currency | Self::UserTimezone
        )
    }

    /// The others are read from the field of their own name unless they are mapped.
    pub fn is_read_only_when_mapped(self) -> bool {
        matches!(self, Self::UserAgent | Self::Kind | Self::Active | Self::Project | Self::Identified)
    }
}
