-- Version 2 keeps counts, so that no limit needs a pass over a table.
--
-- | whole    | part                               | `size` counts         |
-- | 'file'   | 'pages' or 'orders'                | that table's rows     |
-- | 'pages'  | a client                           | its pages             |
-- | a client | a visit's `first_page`, in hex     | its pages in that one |
--
-- A client's first pages count together as one visit, whose `part` is empty.

CREATE TABLE counts (
    whole TEXT NOT NULL,
    part TEXT NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (whole, part)
) STRICT, WITHOUT ROWID;
CREATE INDEX counts_by_size ON counts (whole, size);
CREATE INDEX pages_by_client ON pages (client, used);

INSERT INTO counts SELECT 'file', 'orders', count(*) FROM orders HAVING count(*) > 0;
INSERT INTO counts SELECT 'file', 'pages', count(*) FROM pages HAVING count(*) > 0;
INSERT INTO counts SELECT 'pages', client, count(*) FROM pages GROUP BY client;
INSERT INTO counts SELECT client, hex(first_page), count(*) FROM pages GROUP BY client, first_page;

-- Triggers keep the counts right, also when rows are changed by hand.
CREATE TRIGGER order_added AFTER INSERT ON orders BEGIN
    INSERT INTO counts VALUES ('file', 'orders', 1) ON CONFLICT DO UPDATE SET size = size + 1;
END;
CREATE TRIGGER order_deleted AFTER DELETE ON orders BEGIN
    UPDATE counts SET size = size - 1 WHERE whole = 'file' AND part = 'orders';
END;
CREATE TRIGGER page_added AFTER INSERT ON pages BEGIN
    INSERT INTO counts VALUES ('file', 'pages', 1), ('pages', new.client, 1), (new.client, hex(new.first_page), 1)
    ON CONFLICT DO UPDATE SET size = size + excluded.size;
END;
CREATE TRIGGER page_deleted AFTER DELETE ON pages BEGIN
    INSERT INTO counts VALUES ('file', 'pages', -1), ('pages', old.client, -1), (old.client, hex(old.first_page), -1)
    ON CONFLICT DO UPDATE SET size = size + excluded.size;
END;
CREATE TRIGGER page_moved AFTER UPDATE OF client, first_page ON pages BEGIN
    INSERT INTO counts VALUES
        ('pages', old.client, -1), (old.client, hex(old.first_page), -1),
        ('pages', new.client, 1), (new.client, hex(new.first_page), 1)
    ON CONFLICT DO UPDATE SET size = size + excluded.size;
END;
CREATE TRIGGER count_emptied AFTER UPDATE ON counts WHEN new.size = 0 BEGIN
    DELETE FROM counts WHERE whole = new.whole AND part = new.part;
END;
