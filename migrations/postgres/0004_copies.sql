-- Adopted objects keep the bytes of the small extents that merging has copied out of them. A row says where those
-- records are in their logs, so that the objects can be purged once one of them is deleted. Until then, an object's
-- `size` in `objects` leaves these bytes out, so that they do not count as waste. Empty before format 2.
CREATE TABLE copies (
    -- The last entry of the checkpoint that adopted the objects.
    through bigint PRIMARY KEY,
    packed bytea NOT NULL
);
