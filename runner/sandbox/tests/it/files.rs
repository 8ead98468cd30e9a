//! What a guest can and cannot do to files.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::Arc;

use runner_manifest::Reason;
use runner_sandbox::{Access, HostFault, Source, Storage, TMP_VOLUME};

use crate::rig::{HOSTILE, Pod, TOOL, open};

#[tokio::test]
async fn the_root_holds_only_tmp_dev_and_the_mounts() {
    let mut pod = Pod::new();
    pod.mount_folder("deep/down/data", Access::ReadOnly);
    let listed = pod.prints(&TOOL, "ls / ; ls /dev ; ls /deep/down ; ls /deep/down/data").await;
    assert_eq!(listed, "deep\ndev\ntmp\nnull\ndata\nnote\n");
    assert_eq!(pod.prints(&TOOL, "write /dev/null gone ; cat /dev/null").await, "");
    assert!(pod.host.volumes_opened.lock().unwrap().is_empty());

    assert_eq!(pod.prints(&TOOL, "write /tmp/a 1 ; append /tmp/a 2 ; cat /tmp/a").await, "12");
    assert_eq!(*pod.host.volumes_opened.lock().unwrap(), [TMP_VOLUME]);
}

#[tokio::test]
async fn a_large_folder_is_listed_whole() {
    let mut pod = Pod::new();
    let folder = pod.mount_folder("data", Access::ReadOnly);
    let names: Vec<_> = (0..1500).map(|number| format!("file-{number:04}\n")).collect();
    names.iter().for_each(|name| fs::write(folder.join(name.trim()), "").unwrap());
    assert_eq!(pod.prints(&TOOL, "ls /data").await, names.concat() + "note\n");
}

#[tokio::test]
async fn a_mount_inside_another_hides_what_was_there_and_stays_put() {
    let mut pod = Pod::new();
    pod.mount_folder("data", Access::ReadWrite);
    pod.mount("/data/note", Source::MemoryFile("mounted".into()), Access::ReadWrite);
    pod.mount("/data/new/file", Source::MemoryFile("deep".into()), Access::ReadOnly);
    let printed = pod.prints(&TOOL, "ls /data ; cat /data/note /data/new/file").await;
    assert_eq!(printed, "new\nnote\nmounteddeep");
    let steps =
        [("put /data/note 0", "EROFS"), ("rmdir /data", "EBUSY"), ("mkdir /data/new", "EEXIST")];
    pod.expect(&HOSTILE[0], &steps).await;
}

#[tokio::test]
async fn files_in_memory_form_folders() {
    let mut pod = Pod::new();
    let files = [("a", "1"), ("sub/b", "2"), ("sub/c", "3"), ("sub-x", "4")];
    let files = files.map(|(name, text)| (name.to_owned(), text.into()));
    pod.mount("/config", Source::MemoryFolder(Arc::new(files.into())), Access::ReadWrite);
    let printed = pod.prints(&TOOL, "ls /config ; ls /config/sub ; cat /config/sub/c").await;
    assert_eq!(printed, "a\nsub\nsub-x\nb\nc\n3");
    pod.expect(&HOSTILE[0], &[("put /config/a 0", "EROFS"), ("show /config/su", "ENOENT")]).await;
}

#[tokio::test]
async fn a_single_file_shows_no_siblings_and_can_be_stdin() {
    let mut pod = Pod::new();
    fs::write(pod.host.root.path().join("mine"), "input").unwrap();
    fs::write(pod.host.root.path().join("theirs"), "other").unwrap();
    let source =
        Source::File { folder: open(pod.host.root.path()), path: "mine".into(), held: None };
    pod.mount("/in/mine", source, Access::ReadOnly);
    pod.container.stdin = Some("/in/mine".into());
    assert_eq!(pod.prints(&TOOL, "ls /in ; cat").await, "mine\ninput");
    for image in &*HOSTILE {
        let steps = [("show /in/theirs", "ENOENT"), ("show /in/mine/../theirs", "ENOENT")];
        pod.expect(image, &steps).await;
    }

    pod.container.stdin = Some("/in/theirs".into());
    let ending = pod.run(&TOOL, "cat").await;
    assert_eq!(ending.reason, Reason::StartError);
    assert!(ending.message.contains("/in/theirs"), "{}", ending.message);
}

#[tokio::test]
async fn relative_paths_start_from_the_working_folder() {
    let mut pod = Pod::new();
    let folder = pod.mount_folder("work/here", Access::ReadWrite);
    pod.container.working_dir = Some("/work/here/".into());
    let line = "env PWD ; ls . ; write new 1 ; cat ./new ../here/note /work/here/new ; ls /tmp";
    assert_eq!(pod.prints(&TOOL, line).await, "/work/here\nnote\n1a note1");
    assert!(folder.join("new").exists());
    pod.expect(&HOSTILE[1], &[("show note", "ok"), ("show /work/here/note", "ok")]).await;
}

#[tokio::test]
async fn links_work_in_scratch_but_lead_nowhere_else() {
    for image in &*HOSTILE {
        let mut pod = Pod::new();
        pod.mount_folder("data", Access::ReadWrite);
        let steps = [
            ("put /tmp/file 0", "ok"),
            ("symlink file /tmp/soft", "ok"),
            ("link /tmp/file /tmp/hard", "ok"),
            ("show /tmp/soft", "ok"),
            ("show /tmp/hard", "ok"),
            ("touch /tmp/soft", "ok"),
            ("touch /tmp", "ok"),
            ("symlink ../secret /tmp/out", "ok"),
            ("show /tmp/out", "EPERM"),
            ("put /tmp/out 0", "EPERM"),
            ("touch /tmp/out", "EPERM"),
            ("move /tmp/out /data/out", "EXDEV"),
            ("link /data/note /tmp/note", "EXDEV"),
            ("symlink loop /tmp/loop", "ok"),
            ("show /tmp/loop", "ELOOP"),
        ];
        pod.expect(image, &steps).await;
        let touched = fs::metadata(pod.host.root.path().join(TMP_VOLUME).join("file")).unwrap();
        assert_eq!(touched.mtime(), 1);
    }
}

#[tokio::test]
async fn a_sub_path_cannot_follow_a_link_out_of_its_volume() {
    let mut pod = Pod::new();
    pod.mount_folder("data", Access::ReadOnly);
    let part = |path: &str| Source::Scratch { volume: TMP_VOLUME.into(), sub_path: path.into() };
    pod.mount("/good", part("a/b"), Access::ReadWrite);
    pod.mount("/bad", part("out"), Access::ReadWrite);
    let steps = [
        ("put /good/file 0", "ok"),
        ("show /tmp/a/b/file", "ok"),
        ("symlink ../data /tmp/out", "ok"),
        ("show /bad/note", "EPERM"),
    ];
    pod.expect(&HOSTILE[0], &steps).await;
}

#[tokio::test]
async fn a_hosts_link_is_followed_only_inside_its_mount_and_cannot_be_moved() {
    for image in &*HOSTILE {
        let mut pod = Pod::new();
        let folder = pod.mount_folder("data", Access::ReadWrite);
        symlink("note", folder.join("inner")).unwrap();
        symlink("..", folder.join("up")).unwrap();
        let steps = [
            ("show /data/inner", "ok"),
            ("show /data/up/secret", "EPERM"),
            ("mkdir /data/up/planted", "EPERM"),
            ("move /data/note /data/up/note", "EPERM"),
            ("move /data/inner /data/elsewhere", "EPERM"),
        ];
        pod.expect(image, &steps).await;
    }
}

#[tokio::test]
async fn removing_scratch_files_gives_storage_back_only_once_they_are_gone() {
    for image in &*HOSTILE {
        let pod = Pod::new();
        let steps = [
            ("resize /tmp/a 900000", "ok"),
            ("link /tmp/a /tmp/b", "ok"),
            ("unlink /tmp/a", "ok"),
            ("resize /tmp/c 900000", "ENOSPC"),
            ("hold /tmp/b", "ok"),
            ("unlink /tmp/b", "ok"),
            ("resize /tmp/c 900000", "ENOSPC"),
            ("release", "ok"),
            ("resize /tmp/c 900000", "ok"),
            ("resize /tmp/c 10", "ok"),
            ("resize /tmp/d 900000", "ok"),
            ("move /tmp/c /tmp/d", "ok"),
            ("mkdir /tmp/e", "ok"),
            ("rmdir /tmp/e", "ok"),
        ];
        let log_bytes = pod.expect(image, &steps).await.len() as u64;
        // One file of ten bytes is left. Four entries were removed, and one was renamed.
        assert_eq!(pod.container.storage.used_bytes(), log_bytes + 4096 + 10 + 5 * 512);
    }
}

#[tokio::test]
async fn removing_host_files_gives_nothing_back() {
    let mut pod = Pod::new();
    pod.mount_folder("data", Access::ReadWrite);
    let steps = [
        ("resize /data/a 900000", "ok"),
        ("unlink /data/a", "ok"),
        ("resize /data/b 900000", "ENOSPC"),
    ];
    pod.expect(&HOSTILE[0], &steps).await;
}

#[tokio::test]
async fn large_transfers_arrive_whole() {
    let mut pod = Pod::new();
    pod.container.storage = Storage::new(16 << 20);
    let folder = pod.mount_folder("data", Access::ReadWrite);
    let text: String = (0..200_000).map(|number| format!("{number}\n")).collect();
    fs::write(folder.join("big"), &text).unwrap();
    assert!(pod.prints(&TOOL, "cp /data/big /tmp/big ; cat /tmp/big").await == text);
}

#[tokio::test]
async fn a_host_that_cannot_lend_scratch_space_is_at_fault() {
    for image in &*HOSTILE {
        let pod = Pod::new();
        fs::write(pod.host.root.path().join(TMP_VOLUME), "in the way").unwrap();
        let result = image.run(pod.with_args("put /tmp/a 0")).await;
        assert!(matches!(result, Err(HostFault::Io(_))), "{result:?}");
    }
}

#[tokio::test]
async fn a_link_leads_into_an_inner_mount_and_not_under_it() {
    for image in &*HOSTILE {
        let mut pod = Pod::new();
        let folder = pod.mount_folder("data", Access::ReadWrite);
        pod.mount_folder("data/v1", Access::ReadOnly);
        fs::create_dir(folder.join("private")).unwrap();
        fs::write(folder.join("private/key"), "hidden").unwrap();
        pod.mount("/data/private", Source::MemoryFolder(Arc::default()), Access::ReadOnly);
        let links =
            [("latest", "v1"), ("p", "private"), ("é", "."), ("new", "v1/new"), ("up", "..")];
        links.iter().for_each(|(name, target)| symlink(target, folder.join(name)).unwrap());
        let steps = [
            ("show /data/latest/note", "ok"),
            ("put /data/latest/note 0", "EROFS"),
            ("put /data/new 0", "EROFS"),
            ("unlink /data/é/latest/note", "EROFS"),
            ("move /data/é/v1 /data/v2", "EROFS"),
            ("show /data/p/key", "ENOENT"),
            ("show /data/up/secret", "EPERM"),
            ("put /data/é/free 0", "ok"),
        ];
        pod.expect(image, &steps).await;
        assert_eq!(pod.prints(&TOOL, "ls /data/p ; rm /data/latest ; ls /data/v1").await, "note\n");
    }
}

#[tokio::test]
async fn files_can_be_made_beside_a_mount_whose_parents_were_missing() {
    let mut pod = Pod::new();
    pod.mount("/tmp/a/conf/app.ini", Source::MemoryFile("1".into()), Access::ReadOnly);
    let line = "write /tmp/a/conf/other 2 ; ls /tmp/a/conf ; cat /tmp/a/conf/other";
    assert_eq!(pod.prints(&TOOL, line).await, "app.ini\nother\n2");
}

#[tokio::test]
async fn following_a_guests_link_costs_fuel_for_its_length() {
    let mut fuel = Vec::new();
    for detours in [0, 800] {
        let pod = Pod::new();
        let link = format!("symlink {}f /tmp/link", "d/../".repeat(detours));
        pod.expect(&HOSTILE[0], &[("mkdir /tmp/d", "ok"), ("put /tmp/f 0", "ok"), (&link, "ok")])
            .await;
        fuel.push(pod.run(&TOOL, "cat /tmp/link").await.fuel_used);
    }
    assert_eq!(fuel[1] - fuel[0], 4000 * 200);
}
