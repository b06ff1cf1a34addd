-- Version 1 of a team's schema: what admins do, and the privileges of each role.
-- Privileges go to the login roles themselves, so the database's owner needs no CREATEROLE.

-- Takes the write lock, and raises an exception unless the session is an admin.
create function require_admin() returns void language plpgsql as $$
begin
    if not exists (select from session_member where 'admin' = any (roles)) then
        raise exception '% is not an admin of this team', session_user;
    end if;
    perform from meta where name = 'audit_head' for update;
end $$;

create function audit_event(event_name text, fields jsonb) returns void language plpgsql as $$
declare
    now_milliseconds bigint := get_time();
begin
    insert into audit (at, conversation, record) values (now_milliseconds, '', json_build_object(
        'at', format_time(now_milliseconds), 'conversation', '', 'config', '', 'excerpt_digest', null,
        'event', json_build_object(event_name, fields || jsonb_build_object('by', session_user))));
end $$;

-- Gives `login` exactly the privileges of its roles. A migration calls it for each member.
create function apply_grants(login text) returns void language plpgsql as $$
declare
    member_roles text[] := (select roles from current_members where name = login);
    statements text[] := array[
        'revoke all on all tables in schema countersign from %I',
        'revoke all on all functions in schema countersign from %I',
        'revoke all on schema countersign from %I'];
    statement text;
begin
    -- The owner needs no grant, and could not do without what would be revoked.
    if login = current_user or to_regrole(quote_ident(login)) is null then
        return;
    end if;
    if member_roles is not null then
        statements := statements || array[
            'grant usage on schema countersign to %I',
            'grant select on meta, current_members, session_member, session_worker, visible_positions, publications,
                catalogue, live_workers, conversations, entries, calls, real_values, requests, audit to %I',
            'grant execute on function get_time, has_live_worker, read_change_stamp, submit_request,
                recover_calls, add_member, remove_member, publish_configuration to %I'];
    end if;
    if member_roles && '{requester, approver, admin, worker}' then
        statements := statements || array[
            'grant select on previews, workspaces, configurations, tool_versions, workspace_versions, executions,
                execution_digests, limit_accounts, limit_totals to %I'];
    end if;
    if member_roles && '{requester, approver}' then
        statements := statements || array[
            'grant insert (id, family, config, profile, model, mode, batch_row, title, created, updated, version),
                update (model, title, updated, version) on conversations to %I',
            'grant insert (conversation, seq, at, entry) on entries to %I',
            'grant insert (id, conversation, tool, state, open, high_risk, call) on calls to %I',
            'grant insert (conversation, name, kind, value, "numeric") on real_values to %I'];
    end if;
    if member_roles && '{worker}' then
        statements := statements || array[
            'grant select on worker_secrets, decisions to %I',
            'grant insert, update on meta, workspaces, configurations, tool_versions to %I',
            'grant insert, update, delete on real_values, previews, limit_accounts, limit_totals to %I',
            'grant insert, delete on entries, execution_digests to %I',
            'grant insert on decisions, workspace_versions to %I',
            'grant insert, update (counted, recovered_root) on executions to %I',
            'grant insert, update (excerpt, prose) on audit to %I',
            'grant update (model, title, updated, version, erased) on conversations to %I',
            'grant update, delete on calls to %I',
            'grant update (is_applied, payload, response) on requests to %I',
            'grant update on catalogue to %I',
            'grant execute on function renew_lease, claim_requests, finish_request, begin_write,
                compute_origin_stamp to %I'];
    end if;
    foreach statement in array statements loop
        execute format(statement, login);
    end loop;
end $$;

-- Has a worker work out again whose approvals the waiting calls need and have.
create function refresh_calls(voter text) returns void language plpgsql as $$
begin
    insert into requests (kind, conversation, payload)
    select distinct 'refresh', conversation, '"refresh"' from calls
    where open and state in ('waiting', 'unknown')
        and (voter is null or id in (select call from requests where is_decision and actor = voter))
        and not exists (select from requests where conversation = calls.conversation
            and finished_at is null and worker is null and kind = 'refresh');
    perform pg_notify('countersign_workers', '');
end $$;

-- A member keeps earlier roles and groups.
create function add_member(login text, new_role text, new_groups text[]) returns void
language plpgsql security definer set search_path = countersign, pg_temp as $$
declare
    login_id oid := (select oid from pg_roles where rolname = login and rolcanlogin);
    all_roles text[];
begin
    perform require_admin();
    if login_id is null then
        raise exception '% is not a login role of this PostgreSQL server. Create it first, as with `createuser --pwprompt %`',
            login, quote_ident(login);
    end if;
    delete from members where name = login and role_id <> login_id;
    insert into members (name, role_id, roles, groups) values (login, login_id, array[new_role], new_groups)
    on conflict (name) do update set
        roles = array(select distinct unnest(members.roles || new_role) order by 1),
        groups = array(select distinct unnest(members.groups || new_groups) order by 1)
    returning roles into all_roles;
    if 'worker' = any (all_roles) and all_roles && '{requester, approver}' then
        raise exception '% cannot be a worker and also request or approve: give the worker a login role of its own', login;
    end if;
    perform apply_grants(login);
    perform audit_event('member_added', jsonb_build_object('name', login, 'role', new_role, 'groups', new_groups));
end $$;

create function remove_member(login text) returns void
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    perform require_admin();
    delete from members where name = login;
    if not found then
        raise exception '% is not a member of this team; `countersign team list` names them', login;
    elsif not exists (select from current_members where 'admin' = any (roles)) then
        raise exception '% is the last admin; add another one first', login;
    end if;
    perform apply_grants(login);
    perform refresh_calls(login);
    perform audit_event('member_removed', jsonb_build_object('name', login));
end $$;

-- Fails unless `new_version` follows the latest one, whose changes the admin has been shown.
create function publish_configuration(new_version bigint, new_content text) returns void
language plpgsql security definer set search_path = countersign, pg_temp as $$
begin
    perform require_admin();
    if new_version <> coalesce((select max(version) from publications), 0) + 1 then
        raise exception 'another admin has just published version %; run the command again', new_version;
    end if;
    insert into publications (version, content) values (new_version, new_content);
    perform refresh_calls(null);
    perform audit_event('published', jsonb_build_object(
        'version', new_version, 'digest', encode(sha256(convert_to(new_content, 'UTF8')), 'hex')));
    perform pg_notify('countersign_members', '');
end $$;

-- On another server, the same login roles have other ids. Only the schema's owner can call this.
create function relink_members() returns void language plpgsql as $$
declare
    member members;
begin
    for member in
        update members set role_id = to_regrole(quote_ident(name)), added_at = get_time()
        where role_id <> to_regrole(quote_ident(name)) and is_restored() returning *
    loop
        perform apply_grants(member.name);
        perform audit_event('member_added', jsonb_build_object('name', member.name, 'role', role, 'groups', member.groups))
        from unnest(member.roles) role;
    end loop;
end $$;

-- The database's default privileges may have given any role access to the new objects.
do $$
declare
    grantee_name text;
begin
    for grantee_name in
        select 'public' union
        select (aclexplode(defaclacl)).grantee::regrole::text from pg_default_acl
        except values ('-'), (quote_ident(current_user))
    loop
        execute format('revoke all on schema countersign from %1$s;
            revoke all on all tables in schema countersign from %1$s;
            revoke all on all sequences in schema countersign from %1$s;
            revoke all on all functions in schema countersign from %1$s', grantee_name);
    end loop;
end $$;

insert into members (name, role_id, roles, groups)
values (session_user, to_regrole(quote_ident(session_user)), '{admin}', '{}');
select apply_grants(session_user);
select audit_event('member_added', jsonb_build_object('name', session_user, 'role', 'admin', 'groups', '[]'::jsonb));
