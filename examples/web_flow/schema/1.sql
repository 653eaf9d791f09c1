-- Version 1 has the pages and the orders, whose columns docs/web-flow.md explains.
-- Times are microseconds since 1970.

CREATE TABLE pages (
    id BLOB NOT NULL UNIQUE,
    journal TEXT NOT NULL,
    refused TEXT,
    expires INTEGER NOT NULL,
    used INTEGER NOT NULL,
    client TEXT NOT NULL,
    first_page BLOB
) STRICT;
CREATE INDEX pages_by_expiry ON pages (expires);
CREATE INDEX pages_by_use ON pages (used);
CREATE INDEX pages_by_owner ON pages (client, first_page, used);

CREATE TABLE orders (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    key BLOB NOT NULL,
    buyer TEXT NOT NULL,
    guests TEXT NOT NULL,
    placed INTEGER NOT NULL,
    UNIQUE (key, buyer, guests)
) STRICT;
