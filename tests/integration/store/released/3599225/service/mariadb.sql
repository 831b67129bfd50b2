CREATE TABLE `alembic_version` (
  `version_num` varchar(32) NOT NULL,
  PRIMARY KEY (`version_num`)
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
CREATE TABLE `commands` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `stack_name` varchar(320) NOT NULL,
  `kind` varchar(32) NOT NULL,
  `sealed` longblob NOT NULL,
  PRIMARY KEY (`id`),
  KEY `ix_commands_stack_name` (`stack_name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `documents` (
  `kind` varchar(32) NOT NULL,
  `id` varchar(64) NOT NULL,
  `project` varchar(64) NOT NULL,
  `lookup` varchar(255) NOT NULL,
  `created_at` double NOT NULL,
  `sealed` longblob NOT NULL,
  PRIMARY KEY (`kind`,`id`),
  KEY `ix_documents_project` (`project`),
  KEY `ix_documents_lookup` (`lookup`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `events` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `root_id` varchar(36) NOT NULL,
  `epoch` int(11) NOT NULL,
  `time` double NOT NULL,
  `stack_id` varchar(36) NOT NULL,
  `path` longtext NOT NULL,
  `name` longtext NOT NULL,
  `type` longtext NOT NULL,
  `physical_id` longtext DEFAULT NULL,
  `action` varchar(16) NOT NULL,
  `status` varchar(16) NOT NULL,
  `reason` longtext NOT NULL,
  `waited_for` longtext DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `ix_events_root_id` (`root_id`)
) ENGINE=InnoDB AUTO_INCREMENT=100 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `file_uses` (
  `root_id` varchar(36) NOT NULL,
  `digest` varchar(64) NOT NULL,
  PRIMARY KEY (`root_id`,`digest`),
  KEY `ix_file_uses_digest` (`digest`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `files` (
  `digest` varchar(64) NOT NULL,
  `sealed` longblob NOT NULL,
  PRIMARY KEY (`digest`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `keyring` (
  `id` int(11) NOT NULL,
  `sealed` longblob NOT NULL,
  `resealing` tinyint(1) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `owners` (
  `name` varchar(320) NOT NULL,
  `engine` varchar(64) NOT NULL,
  PRIMARY KEY (`name`),
  KEY `ix_owners_engine` (`engine`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `receipts` (
  `id` varchar(32) NOT NULL,
  `serial` bigint(20) NOT NULL,
  `time` double NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `resources` (
  `id` varchar(36) NOT NULL,
  `root_id` varchar(36) NOT NULL,
  `name` longtext NOT NULL,
  `action` varchar(16) NOT NULL,
  `status` varchar(16) NOT NULL,
  `reason` longtext NOT NULL,
  `created_at` double NOT NULL,
  `updated_at` double NOT NULL,
  `details` longblob NOT NULL,
  `sealed` longblob NOT NULL,
  `stack_id` varchar(36) NOT NULL,
  `type` longtext NOT NULL,
  `plugin` varchar(255) NOT NULL,
  `physical_id` longtext DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `ix_resources_root_id` (`root_id`),
  KEY `ix_resources_physical_id` (`physical_id`(64))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE `stacks` (
  `id` varchar(36) NOT NULL,
  `root_id` varchar(36) NOT NULL,
  `name` longtext NOT NULL,
  `action` varchar(16) NOT NULL,
  `status` varchar(16) NOT NULL,
  `reason` longtext NOT NULL,
  `created_at` double NOT NULL,
  `updated_at` double NOT NULL,
  `details` longblob NOT NULL,
  `sealed` longblob NOT NULL,
  `live_name` varchar(320) DEFAULT NULL,
  `owner_id` varchar(36) DEFAULT NULL,
  `epoch` int(11) NOT NULL,
  `deleted_at` double DEFAULT NULL,
  `project` varchar(64) NOT NULL DEFAULT '',
  `unfinished` tinyint(1) DEFAULT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `live_name` (`live_name`),
  KEY `ix_stacks_name` (`name`(255)),
  KEY `ix_stacks_root_id` (`root_id`),
  KEY `ix_stacks_unfinished` (`unfinished`),
  KEY `ix_stacks_project` (`project`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/adopting', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/creating', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/deleting', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/failing', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/paused', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/protected', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/reverting', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/snapshotting', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/undoing', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
INSERT INTO owners VALUES ('5f214a009cbd4940ae1689f9fd1db52c/updating', 'heatlite-mariadb-05f119601fbe433caa08c682ae7eda09');
