-- What release 0.1.0 wrote to MariaDB for the stream released_shop.orders. It must always open, so never edit it.
CREATE TABLE `_lighter_checkpoints` (
  `id` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `version` bigint(20) DEFAULT NULL,
  `owner` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL,
  `stream` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL,
  `seq` bigint(20) DEFAULT NULL,
  `mark` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL,
  `body` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci ROW_FORMAT=DYNAMIC;
INSERT INTO `_lighter_checkpoints` VALUES
('ed6a88b5efd3e474f69c0cce811ffb2dbc492f830aefb40d47ca38b2d2b057ad',1,'\"shop\"','{\"name\":\"orders\",\"namespace\":\"released_shop\"}',1,'5c037d9cb6607fc1','{\"version\":1,\"memo\":{\"version\":1,\"generation\":0,\"stream\":{\"name\":\"orders\",\"namespace\":\"released_shop\"},\"dest\":{\"name\":\"orders\",\"namespace\":\"released_shop\"},\"from\":{\"address\":\"src\",\"instance\":\"config:e3b0c44298fc1c149afbf4c8\",\"assumed\":true},\"to\":{\"address\":\"mysql://localhost:41735/warehouse\",\"instance\":\"/warehouse\"},\"mode\":\"append\",\"cursor\":[\"id\"],\"columns\":[{\"name\":\"id\",\"as\":\"id\"}],\"job\":\"VP2YAWMMG2HWONR7QDWXWVBTSR\"},\"state\":{\"type\":\"STREAM\",\"stream\":{\"stream_descriptor\":{\"name\":\"orders\",\"namespace\":\"released_shop\"},\"stream_state\":{\"last\":1}}}}');
CREATE TABLE `_lighter_tables` (
  `mark` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `version` bigint(20) DEFAULT NULL,
  `body` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL,
  PRIMARY KEY (`mark`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci ROW_FORMAT=DYNAMIC;
INSERT INTO `_lighter_tables` VALUES
('5c037d9cb6607fc1',1,'{\"schema\":\"released_shop\",\"table\":\"orders\",\"connection\":\"shop\",\"stream\":{\"name\":\"orders\",\"namespace\":\"released_shop\"}}');
CREATE DATABASE released_shop;
CREATE TABLE `released_shop`.`orders` (
  `id` bigint(20) DEFAULT NULL,
  `_lighter_meta` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin DEFAULT NULL COMMENT 'Notes on the row. Keep this comment: lighter:5c037d9cb6607fc1'
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci ROW_FORMAT=DYNAMIC;
INSERT INTO `released_shop`.`orders` VALUES
(1,NULL);
