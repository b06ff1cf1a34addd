create table notes (id integer primary key, text text not null);

insert into notes (text) values ('Returns are free within 30 days of delivery.');
