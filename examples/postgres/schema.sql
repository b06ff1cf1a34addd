-- Run as the database's owner:  psql -v password=CHOOSE_ONE -f schema.sql billing
-- The invoices are made up.

create table invoices (
    id text primary key,
    customer_email text not null,
    total numeric(12, 2) not null,
    credited numeric(12, 2) not null default 0 check (credited between 0 and total),
    due_on date not null,
    tags text[] not null default '{}'
);

create table credit_notes (
    id uuid primary key default gen_random_uuid(),
    idempotency_key text not null unique,
    invoice_id text not null references invoices,
    amount numeric(12, 2) not null check (amount > 0),
    approved_by text not null,
    made_at timestamptz not null default now()
);

insert into invoices (id, customer_email, total, due_on, tags) values
    ('INV-001', 'ada@example.com', 120.50, '2024-03-01', '{annual}'),
    ('INV-002', 'ben@example.com', 19.90, '2024-03-15', '{monthly,disputed}');

-- The tools' role can do what they need and nothing more.
create role support_desk login password :'password';
grant select, update (credited) on invoices to support_desk;
grant select, insert on credit_notes to support_desk;
